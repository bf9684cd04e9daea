"""How long a request of one sentence takes beside one of 3,000, and the server's rate with several clients.

python benchmarks/fairness.py MODEL CORPUS [OPTION OF serve...]
"""

import http.client
import json
import statistics
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import cycle, islice

import rerankner

CLIENTS = 16


def main(model: str, corpus: str, *options: str) -> None:
    texts = [*islice(cycle(document.text for document in rerankner.read(corpus)), 3000)]
    command = [sys.executable, "-m", "rerankner", "serve", model, "--port", "0", *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        address = server.stdout.readline().strip().removeprefix("http://")

        def ask(text: str) -> float:
            with closing(http.client.HTTPConnection(address)) as connection:
                began = time.monotonic()
                connection.request("POST", "/predict", json.dumps({"documents": [text]}))
                assert json.load(connection.getresponse())["documents"][0]["text"] == text
                return time.monotonic() - began

        try:
            alone = statistics.median(map(ask, texts[:50]))
            with ThreadPoolExecutor(CLIENTS) as pool:
                long, beside = pool.submit(ask, "\n\n".join(texts)), []
                while not long.done():
                    time.sleep(0.2)
                    beside.append(ask(texts[len(beside)]))
                began = time.monotonic()
                rate = len([*pool.map(ask, texts[:1000])]) / (time.monotonic() - began)
        finally:
            server.terminate()
    print(f"One sentence alone: {alone:.3f} s. 3,000: {long.result():.1f} s")
    print(f"One beside those: a median of {statistics.median(beside):.2f} s, and at worst {max(beside):.2f} s")
    print(f"{CLIENTS} clients that send a sentence each: {rate:.0f} requests a second")


if __name__ == "__main__":
    main(*sys.argv[1:])
