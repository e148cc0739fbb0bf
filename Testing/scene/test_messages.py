"""What the panel says: controls in place of settings, and one meaning for each word."""

from SRDSLib.core.errors import Message, Option
from SRDSLib.scene.messages import in_panel_words, joined


def test_a_message_names_its_control_and_leaves_the_users_text_alone():
    message = joined(["In --piece.nii:", Message("Use ", Option("piece", "left"), ".")])
    assert in_panel_words(message) == 'In --piece.nii: Use "Piece: left" under Advanced.'
