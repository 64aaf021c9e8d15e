"""A jitted body gives what the plain one does, whatever happens to the host between calls."""

import collections
import math
import os
import random
import types
import unittest

import rondel as rd

SEEDS = int(os.environ.get("HOST_STATE_SEEDS", "40"))
NUMBERS = (0, 1, 2, True, False, 0.0, -0.0, 1.0, 2.0, math.inf)

# The module in which each body is defined. PLACES are its expressions that can be assigned.
WORLD = """
import collections, dataclasses, functools, types

number = 1
settings = types.ModuleType("settings")
settings.gain = 1
table = {"a": 1, "b": 2}
ordered = collections.OrderedDict(a=1, b=2)
items = [1, 2]
others = [1, 2]

@dataclasses.dataclass(slots=True)
class Options:
    rate: float = 1

class Base:
    shared = 1
    def apply(self, x):
        return x * self.shared
    @property
    def twice(self):
        return 2 * self.options.rate

class Layer(Base):
    def __init__(self):
        self.options = Options()
        self.weight = tensor(2)
    def __call__(self, x):
        return self.apply(x) + self.weight

layers = [Layer(), Layer()]
bias = tensor(1)

def helper(x, by=1, *, plus=1):
    return x * by + plus + number
helper.extra = 1

def make_cell(value):
    def get():
        return value
    def put(new):
        nonlocal value
        value = new
    return get, put
get, put = make_cell(1)
bound = functools.partial(helper, plus=2)
"""
PLACES = (
    "number",
    "settings.gain",
    "table['a']",
    "ordered['b']",
    "items[0]",
    "others[-1]",
    "Base.shared",
    "layers[0].shared",
    "layers[1].options.rate",
    "helper.extra",
    "bound.keywords['plus']",
)
TERMS = (
    *PLACES,
    *("n", "get()", "layers[1].twice", "len(items)", "(items is others)", "(x is bias)"),
    *("next(iter(table.values()))", "next(iter(ordered.values()))", "(layers[0] is layers[1])"),
    *("helper(x)", "bound(x)", "layers[0](x)", "layers[1](x)", "bias"),
)
# Statements, for a body or between its calls. {p} is a place and {v} a number.
CHANGES = (
    *("{p} = {v}",) * 6,
    "{p} = n",
    "{p} = {p} + 1",
    "saved = {p}; {p} = {v}; y = y + {p}; {p} = saved",
    "put({v})",
    "items.append({v}); del items[:-3]",
    "items.reverse()",
    "others = items",
    "others = list(items)",
    "table['a'] = table.pop('a')",
    "ordered.move_to_end(next(iter(ordered)))",
    "layers.reverse()",
    "layers[0] = layers[1]",
    "layers[0] = Layer()",
    "layers[1].options = Options({v})",
    "layers[0].weight = bias",
    "layers[1].weight = x + 1",
    "bias = x",
    "bias = bias + 1",
    "bias += 1",
    "Layer.apply = lambda self, x: x - {v}",
    "helper.__defaults__ = ({v},)",
    "helper.__kwdefaults__['plus'] = {v}",
)


def tensor(value):
    return rd.asarray([float(value)])


def random_change(rng):
    number = repr(rng.choice(NUMBERS)).replace("inf", "1e999")
    return rng.choice(CHANGES).format(p=rng.choice(PLACES), v=number)


def random_body(rng):
    terms = rng.sample(TERMS, 6)
    lines = ["global number, others, bias", "y = x"]
    lines += [f"y = y + {term}" for term in terms[:3]]
    if rng.random() < 0.4:
        lines.append(random_change(rng))
    if rng.random() < 0.3:
        lines.append(f"if {rng.choice(PLACES)}: {random_change(rng)}")
    lines.append(f"return y, [{', '.join(terms[3:])}]")
    return "def body(x, n):\n" + "".join(f"    {line}\n" for line in lines)


def make_world(body):
    world = vars(types.ModuleType("world"))
    world.update(tensor=tensor, __name__=__name__)
    exec(WORLD + body, world)
    return world


def observe(world, function, value, n):
    """The result of a call, and the state that it leaves."""
    result = function(tensor(value), n)
    return repr((result, eval(f"{', '.join(PLACES)}, bias, items, get(), layers[1].weight", world)))


class HostStateTest(unittest.TestCase):
    def test_random_changes_between_calls(self):
        totals = collections.Counter()
        for seed in range(SEEDS):
            rng = random.Random(seed)
            history = [random_body(rng)]
            plain, jitted = make_world(history[0]), make_world(history[0])
            f = rd.jit(jitted["body"])
            for _ in range(40):
                if rng.random() < 0.35:
                    history.append(random_change(rng))
                    for world in (plain, jitted):
                        exec(f"x = y = tensor(3); n = 2; {history[-1]}", world)
                value, n = rng.randrange(5), rng.choice((1, 1, 1, 1, 1, 1, True, 2))
                self.assertEqual(
                    observe(jitted, f, value, n),
                    observe(plain, plain["body"], value, n),
                    "\n".join([f"seed {seed}", *history]),
                )
            totals.update(calls=40, skipped=40 - f.stats.body_runs)
        self.assertGreater(totals["skipped"], totals["calls"] / 3)
