"""What `import genv` gives."""
