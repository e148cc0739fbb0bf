from SRDSLib.statistics.splits import subject_numbers


def test_copies_and_a_subjects_cases_are_one_person_in_any_order():
    subjects = ["P0", "p0", "", "other name", "", ""]
    digests = ["c", "d", "a", "d", "b", "a"]
    assert subject_numbers(subjects, digests).tolist() == [2, 2, 0, 2, 1, 0]
    assert subject_numbers(subjects[::-1], digests[::-1]).tolist() == [0, 1, 2, 0, 2, 2]
