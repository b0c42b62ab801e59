"""Does nothing but call. A line's comment lists the functions that can be called from it."""


def left_leaf():
    return 1


def right_leaf():
    return 2


def left():
    return left_leaf()  # left_leaf


def right():
    return right_leaf()  # right_leaf


def numbers():
    yield left()  # left
    yield right()  # right


def failing():
    return int(None)


class Layer:
    def __init__(self):
        self.size = right()  # right

    def __call__(self):
        return left()  # left


def step(first, second):
    first()  # left
    second()  # right
    layer = Layer()  # __init__
    layer()  # __call__
    sum(numbers())  # numbers
    try:
        failing()  # failing
    except TypeError:
        left_leaf()  # left_leaf


print("{}", flush=True)
while True:
    step(left, right)  # step
