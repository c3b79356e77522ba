import os
import urllib.error
import urllib.request

import pytest


@pytest.fixture(scope="session")
def owl_vit():
    """The pretrained model's name. Its tests are skipped, with a word, where the hub refuses to serve it.

    The hub is asked here, and not through entiflow, so that a fault in entiflow's download still fails them.
    """
    name = "google/owlvit-base-patch32"
    hub = os.environ.get("HF_ENDPOINT", "https://huggingface.co").rstrip("/")
    try:
        urllib.request.urlopen(f"{hub}/{name}/resolve/main/config.json", timeout=300).close()
    except urllib.error.HTTPError as refusal:
        if refusal.code not in (403, 404):
            raise
        pytest.skip(f"NOT CHECKED: the hub answers {refusal.code} for {name}")
    return name
