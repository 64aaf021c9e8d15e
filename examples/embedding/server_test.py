"""Runs the server on a tiny encoder with random weights, and checks it against NumPy."""

import json
import socket
import tempfile
import unittest
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

import rondel as rd
from examples.embedding.client import Client
from examples.embedding.prepare import write_folder
from examples.minilm import model_test as tiny
from examples.minilm.model import Encoder

PIECES = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "the", "cat", "cafe", "ca", "##s", "##fe", ",", "中"]
TOKENS = {
    "The CATS": ["the", "cat", "##s"],
    "Cafés,the\u00a0c\u200bat": ["cafe", "##s", ",", "the", "cat"],
    "catsup 中中 [SEP]": ["[UNK]", "中", "中", "[UNK]", "[UNK]", "[UNK]"],
    "": [],
    "cat" + "s" * 98: ["[UNK]"],
}


class ServerTest(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.weights = tiny.random_weights()
        tensors = {name: rd.asarray(x) for name, x in cls.weights.items()}
        encoder = Encoder(tensors, tiny.LAYERS, tiny.HEADS, tiny.EPS)
        cls.folder = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        write_folder(cls.folder, rd.compile(encoder.embed, *encoder.specs()), PIECES)
        cls.client = Client(cls.folder)
        cls.addClassCleanup(cls.client.close)

    def check(self, sentences, vectors):
        rows = [[PIECES.index(x) for x in ("[CLS]", *TOKENS[s], "[SEP]")] for s in sentences]
        expected = [tiny.embed_with_numpy(self.weights, ids) for ids in rows]
        np.testing.assert_allclose(vectors, expected, rtol=0, atol=1e-5)

    def test_concurrent_batches_of_different_sizes(self):
        batches = [list(TOKENS)[start:] for start in range(len(TOKENS))] * 4
        with ThreadPoolExecutor(8) as pool:
            for batch, vectors in zip(batches, pool.map(self.client.embed, batches), strict=True):
                self.check(batch, vectors)

    def test_bad_requests_name_their_fault(self):
        for request, status, text in [
            ((b"",), 422, "no sentence"),
            ((b"cat\n" * 33,), 422, "33 sentences"),
            ((b"cat\n" + b"x" * 4097,), 422, "sentence 2 has 4097 characters"),
            ((b"," * 255,), 422, "257 tokens"),
            ((b"," * tiny.POSITIONS,), 422, "sequence"),
            ((b"\xff",), 400, "UTF-8"),
            ((b" " * (128 * 1024 + 1),), 413, "131072 bytes"),
            ((b"cat", "/embed?timeout_ms=soon"), 400, "timeout_ms"),
            ((b"cat", "/embed?timeout_ms=0"), 504, "deadline"),
            ((b"cat", "/embeds"), 404, "/embed"),
            ((b"", "/embed", "GET"), 405, "POST"),
        ]:
            with self.subTest(text):
                answer = self.client.send(*request)
                self.assertEqual(answer[0], status, answer[1])
                self.assertIn(text, answer[1])
        self.check(["The CATS"], self.client.embed(["The CATS"]))

    def test_a_request_in_progress_outlives_the_signal_to_stop(self):
        client = Client(self.folder)
        self.addCleanup(client.close)
        host, port = client.address.split(":")
        self.assertEqual(host, "127.0.0.1")
        connection = self.enterContext(socket.create_connection((host, int(port))))
        answer = self.enterContext(connection.makefile("rb"))
        head = (
            "POST /embed HTTP/1.1\r\nHost: x\r\nContent-Length: 8\r\nExpect: 100-continue\r\n\r\n"
        )
        connection.sendall(head.encode())
        self.assertIn(b" 100 ", answer.readline())
        client.process.terminate()
        with self.assertRaises(ConnectionError):
            while True:
                client.send(b"cat")
        connection.sendall(b"The CATS")
        self.check(["The CATS"], json.loads(answer.read().rpartition(b"\r\n\r\n")[2]))
