"""A process that reads generation jobs as JSON lines, and writes the tokens back.

CTranslate2 has one random seed for the whole process, so requests that run side by side can
only have seeds of their own in separate processes.
"""

import json
import sys

import ctranslate2


def serve(folder: str) -> None:
    generator, loaded_for = None, None
    for line in sys.stdin:
        job = json.loads(line)
        options = job["options"]
        # Reloading takes a fraction of a second, and is what drops the last prefix's cache.
        if loaded_for != (job["threads"], options["static_prompt"]):
            generator = None
            loaded_for = (job["threads"], options["static_prompt"])
        generator = generator or ctranslate2.Generator(
            folder, compute_type="int8", intra_threads=job["threads"]
        )
        ctranslate2.set_random_seed(job["seed"])
        results = generator.generate_batch(
            job["prompts"], include_prompt_in_result=False, return_end_token=True, **options
        )
        print(json.dumps([result.sequences_ids for result in results]), flush=True)


if __name__ == "__main__":
    serve(sys.argv[1])
