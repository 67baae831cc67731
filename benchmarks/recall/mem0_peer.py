"""mem0's side of `versus_mem0`. It runs in mem0's own environment, and reads JSON from stdin."""

import json
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

from examples.mem0_service import open_mem0


def main() -> None:
    job = json.load(sys.stdin)
    with TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        memory = open_mem0(Path(folder))
        memory.add(job["messages"], run_id="chat", infer=False)
        milliseconds = []
        for query in job["queries"]:
            start = perf_counter()
            memory.search(query, filters={"run_id": "chat"}, top_k=10)
            milliseconds.append(1000 * (perf_counter() - start))
        memory.vector_store.client.close()
    print(json.dumps(milliseconds))


if __name__ == "__main__":
    main()
