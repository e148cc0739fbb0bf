import json
import pickle

import pytest

import SRDSLib as srds
from SRDSLib.cli.options import as_flag
from SRDSLib.core.errors import Message, Option, message_from_json, message_to_json, worded


def test_each_end_names_a_setting_in_its_own_words():
    with pytest.raises(srds.SRDSError, match="`degree='auto'` needs") as caught:
        srds.Settings(degree="auto")
    assert caught.value.options == (Option("degree", "auto"), Option("tolerance"))
    assert worded(caught.value.message, as_flag).startswith("--degree auto needs")


def test_options_survive_a_prefix_another_process_and_a_file():
    advice = Message("Use ", Option("layers", {"inner": "3", "outer": "2,3"}), ".")
    error = pickle.loads(pickle.dumps(srds.SRDSError("`x` --y: " + advice)))
    stored = message_from_json(json.loads(json.dumps(message_to_json(error.message))))
    assert worded(stored, as_flag) == "`x` --y: Use --layer inner=3 --layer outer=2,3."
