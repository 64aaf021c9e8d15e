"""Checks a tiny GPT-2 with random weights against NumPy, which keeps no cache."""

import math
import unittest

import numpy as np

import rondel as rd
from examples.gpt2.decoder import Decoder
from examples.gpt2.model import GPT2

WORDS, POSITIONS, WIDTH, HEADS, LAYERS, EPS = 37, 40, 24, 3, 2, 1e-5


def random_weights():
    random = np.random.default_rng(0)
    layer = {
        "ln_1": (WIDTH,),
        "attn.c_attn": (WIDTH, 3 * WIDTH),
        "attn.c_proj": (WIDTH, WIDTH),
        "ln_2": (WIDTH,),
        "mlp.c_fc": (WIDTH, 4 * WIDTH),
        "mlp.c_proj": (4 * WIDTH, WIDTH),
    }
    shapes = {"wte": (WORDS, WIDTH), "wpe": (POSITIONS, WIDTH), "ln_f": (WIDTH,)}
    shapes |= {f"h.{i}.{name}": layer[name] for i in range(LAYERS) for name in layer}
    weights = {}
    for name, shape in shapes.items():
        scale = 1 if len(shape) == 1 else 0.3
        weights[f"{name}.weight"] = random.standard_normal(shape, np.float32) * scale
        weights[f"{name}.bias"] = random.standard_normal(shape[-1], np.float32) * 0.1
    return weights


WEIGHTS = random_weights()


def softmax(x):
    x = np.exp(x - x.max(-1, keepdims=True))
    return x / x.sum(-1, keepdims=True)


def logits_with_numpy(tokens):
    """Row i scores the words that may follow tokens[: i + 1]."""

    def linear(name, x):
        return x @ WEIGHTS[f"{name}.weight"] + WEIGHTS[f"{name}.bias"]

    def norm(name, x):
        centred = x - x.mean(1, keepdims=True)
        scaled = centred / np.sqrt(x.var(1, keepdims=True) + EPS)
        return scaled * WEIGHTS[f"{name}.weight"] + WEIGHTS[f"{name}.bias"]

    x = WEIGHTS["wte.weight"][tokens].astype(np.float64) + WEIGHTS["wpe.weight"][: len(tokens)]
    for name in (f"h.{i}" for i in range(LAYERS)):
        y = linear(f"{name}.attn.c_attn", norm(f"{name}.ln_1", x))
        q, k, v = y.reshape(len(tokens), 3, HEADS, -1).transpose(1, 2, 0, 3)
        scores = np.where(np.tri(len(tokens)), q @ k.mT / math.sqrt(WIDTH / HEADS), -np.inf)
        x = x + linear(f"{name}.attn.c_proj", np.hstack(softmax(scores) @ v))
        y = linear(f"{name}.mlp.c_fc", norm(f"{name}.ln_2", x))
        y *= (1 + np.tanh(math.sqrt(2 / math.pi) * (y + 0.044715 * y**3))) / 2
        x = x + linear(f"{name}.mlp.c_proj", y)
    return norm("ln_f", x) @ WEIGHTS["wte.weight"].T


class DecoderTest(unittest.TestCase):
    def setUp(self):
        self.model = GPT2({name: rd.asarray(x) for name, x in WEIGHTS.items()}, LAYERS, HEADS, EPS)
        self.decoder = Decoder(self.model)

    def slow_events(self):
        counters = rd.counters()
        return self.decoder.step.stats.captures, counters.compiles, counters.fallback_copies

    def test_logits_at_every_position(self):
        tokens = np.random.default_rng(1).integers(WORDS, size=POSITIONS)
        step, cache = rd.jit(self.model.logits), self.model.empty_cache()
        position = rd.Dim("position", 0, POSITIONS - 1)
        for i, expected in enumerate(logits_with_numpy(tokens)):
            logits = step(rd.asarray(tokens[i : i + 1]), position.bind(i), cache)
            np.testing.assert_allclose(logits.numpy(), expected, rtol=0, atol=5e-5)

    def test_greedy_decoding_takes_the_likeliest_token(self):
        for prompt, count in (([5, 30, 2], POSITIONS - 2), ([11], 9)):
            tokens = list(self.decoder.generate(prompt, count, temperature=0))
            likeliest = logits_with_numpy(prompt + tokens[:-1]).argmax(1)
            self.assertEqual(tokens, likeliest[-count:].tolist())
            self.assertGreater(len(set(tokens)), 2)

    def test_no_capture_compile_or_copy_after_the_second_token(self):
        for temperature in (0, 0.7):
            with self.subTest(temperature=temperature):
                tokens = self.decoder.generate([5], POSITIONS, temperature)
                next(tokens), next(tokens)
                before = self.slow_events()
                self.assertEqual(len(list(tokens)), POSITIONS - 2)
                self.assertEqual(self.slow_events(), before)

    def test_a_changing_temperature_is_a_parameter(self):
        for temperature in (0.5, 0.6):
            list(self.decoder.generate([5], 2, temperature))
        before = self.slow_events()
        for temperature in (0.7, 1.0, 1.3):
            list(self.decoder.generate([5], 2, temperature))
        self.assertEqual(self.slow_events(), before)

    def test_samples_follow_the_temperature(self):
        rd.manual_seed(0)
        for temperature in (0.5, 2.0):
            draws = [next(self.decoder.generate([5], 1, temperature)) for _ in range(600)]
            seen = np.bincount(draws, minlength=WORDS) / len(draws)
            expected = softmax(logits_with_numpy([5])[0] / temperature)
            # Kolmogorov and Smirnov's bound, which chance exceeds once in a thousand seeds.
            self.assertLess(abs(np.cumsum(seen - expected)).max(), 1.95 / math.sqrt(len(draws)))

    def test_a_seed_repeats_its_text(self):
        def sample(seed):
            rd.manual_seed(seed)
            return list(self.decoder.generate([5, 6], 20, temperature=1.0))

        self.assertEqual(sample(1), sample(1))
        self.assertNotEqual(sample(1), sample(2))

    def test_refuses_what_it_cannot_do(self):
        for prompt, count, temperature, message in (
            ([], 1, 0, "empty"),
            ([1, 2], POSITIONS, 0, f"at most {POSITIONS}"),
            ([1], 1, -1, "temperature"),
            ([1], 1, math.nan, "temperature"),
        ):
            with self.assertRaisesRegex(ValueError, message):
                self.decoder.generate(prompt, count, temperature)
