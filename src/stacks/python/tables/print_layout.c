// Prints the row of layout.cpp for the Python whose headers it is compiled against:
//   gcc -I PREFIX/include/python3.X print_layout.c && ./a.out

#define Py_BUILD_CORE 1
#include <Python.h>
#include <frameobject.h>
#include <internal/pycore_interp.h>
#include <internal/pycore_runtime.h>
#include <stddef.h>
#if PY_MINOR_VERSION >= 14
#include <internal/pycore_interpframe.h>
#elif PY_MINOR_VERSION >= 11
#include <internal/pycore_frame.h>
#endif

#define RUNTIME(field) offsetof(_PyRuntimeState, field)
#define THREAD(field) offsetof(PyThreadState, field)
#define CODE(field) offsetof(PyCodeObject, field)
#define GROUP(...) print_group((size_t[]){__VA_ARGS__}, sizeof((size_t[]){__VA_ARGS__}) / sizeof(size_t))

static void print_group(const size_t* offsets, size_t count) {
  for (size_t index = 0; index < count; ++index) printf("%s%zu", index == 0 ? ", {" : ", ", offsets[index]);
  printf("}");
}

int main(void) {
  printf("{%d", PY_MINOR_VERSION);
  GROUP(RUNTIME(interpreters.main), RUNTIME(main_thread));

#if PY_MINOR_VERSION < 11
#define FRAME(field) offsetof(PyFrameObject, field)
#if PY_MINOR_VERSION == 9
#define f_state f_executing
#define co_linetable co_lnotab
#endif
  GROUP(offsetof(PyInterpreterState, tstate_head));
  GROUP(THREAD(thread_id), THREAD(frame), 0, 0);
  GROUP(FRAME(f_back), FRAME(f_code), FRAME(f_lasti), FRAME(f_state), FRAME(f_state) + 1);
#define CODE_END CODE(co_code), 0, 0, sizeof(PyCodeObject)
#else
#define FRAME(field) offsetof(_PyInterpreterFrame, field)
  GROUP(offsetof(PyInterpreterState, threads.head));
#if PY_MINOR_VERSION < 13
  GROUP(THREAD(thread_id), THREAD(cframe), offsetof(_PyCFrame, current_frame), THREAD(datastack_chunk));
  GROUP(FRAME(previous), FRAME(f_code), FRAME(prev_instr), FRAME(owner), FRAME(localsplus));
#else
  GROUP(THREAD(thread_id), THREAD(current_frame), 0, THREAD(datastack_chunk));
  GROUP(FRAME(previous), FRAME(f_executable), FRAME(instr_ptr), FRAME(owner), FRAME(localsplus));
#endif
#if PY_MINOR_VERSION == 11
#define CODE_END CODE(co_code_adaptive), CODE(_co_firsttraceable), 0, CODE(co_code_adaptive)
#else
#define CODE_END CODE(co_code_adaptive), CODE(_co_firsttraceable), CODE(co_version), CODE(co_code_adaptive)
#endif
#endif

  GROUP(CODE(co_flags), CODE(co_firstlineno), CODE(co_names), CODE(co_filename), CODE(co_name), CODE(co_linetable),
        CODE_END);
  GROUP(sizeof(PyASCIIObject), sizeof(PyCompactUnicodeObject), offsetof(PyTupleObject, ob_item));
  printf("},\n");
}
