"""Blocks in one place after another. At each it first prints, as JSON, what Python itself says its stack is.

Every wait is a read of one byte from standard input by a C function that has no frame.
"""

import asyncio
import functools
import json
import os
import sys
import threading

wait = functools.partial(os.read, 0, 1)


def stack_from(frame):
    frames = []
    while frame:
        frames.append([frame.f_code.co_filename, frame.f_code.co_name, frame.f_lineno])
        frame = frame.f_back
    return frames


def announce(name, **more):
    """The caller must block on the same line."""
    scene = {"name": name, "pid": os.getpid(), "frames": stack_from(sys._getframe(1)), **more}
    print(json.dumps(scene), flush=True)


def plain():
    announce("plain") or wait()


def größe():
    def 読む():
        announce("names of one and two bytes a letter") or wait()

    読む()


def generator():
    yield
    yield announce("generator") or wait()


def delegating():
    yield from generator()


async def coroutine():
    await asyncio.sleep(0)
    announce("coroutine") or wait()


async def awaiting():
    await coroutine()


class Model:
    def __init__(self, blocks):
        if blocks:
            announce("constructor") or wait()

    def __call__(self):
        return [self.weight for _ in range(1)]

    @property
    def weight(self):
        return announce("property") or wait()


def handling():
    try:
        raise ValueError
    except ValueError:
        announce("handler") or wait()


def recurse(depth):
    return recurse(depth - 1) if depth else announce("deep") or wait()


def generated(file, function, blank_lines=0, statements=0):
    source = f"def {function}():\n" + "\n" * blank_lines + "".join(f"    os.n{n} = 0\n" for n in range(statements))
    names = dict(globals())
    exec(compile(source + "    announce('generated') or wait()", file, "exec"), names)
    # With that, nothing keeps the code, and the next one takes its address.
    names.pop(function)()


def in_threads():
    release = threading.Lock()
    release.acquire()

    def waiting_thread():
        release.acquire()

    threads = [threading.Thread(target=waiting_thread, daemon=True) for _ in range(3)]
    for thread in threads:
        thread.start()
    while True:
        others = [stack_from(sys._current_frames()[thread.ident]) for thread in threads]
        if all(frames[0][1:] == ["waiting_thread", waiting_thread.__code__.co_firstlineno + 1] for frames in others):
            break
    announce("threads", others=others) or wait()


def forking():
    if child := os.fork():
        os.waitpid(child, 0)
    else:
        announce("forked", others=[]) or wait()
        os._exit(0)


plain()
größe()
list(delegating())
asyncio.run(awaiting())
# Often enough for Python to specialise the call.
for count in range(100):
    Model(count == 99)
Model(False)()
handling()
recurse(600)
generated("/data/\N{SNAKE}.py", "wide")
generated("/data/long.py", "long", blank_lines=1000, statements=300)
for number in range(5):
    generated(f"/data/made_{number}.py", f"made_{number}")
in_threads()
forking()
forker = threading.Thread(target=forking)
forker.start()
forker.join()
