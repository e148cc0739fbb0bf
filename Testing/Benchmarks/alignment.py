"""What `--align` does to the error of codes, in five folds by subject on training sets.

PYTHONPATH=Testing python Testing/Benchmarks/alignment.py
"""

from dataclasses import replace

from real_cases import abdomen, data_folder, heartbeat, hippocampi

from SRDSLib import Case, Runner, Settings, simulate
from SRDSLib.simulation.organs import kidney
from SRDSLib.workflows.sweep import sweep_cohort
from SRDSLib.workflows.train import fit_cohort

ALIGNMENTS = ("similarity", "rigid", "none")
CODERS = {"delta": [Settings().delta], "nonzeros": [20]}


def cohorts(data):
    yield "Hippocampi", hippocampi(data, "train", 60)
    for organ in ("right kidney", "spleen"):
        yield f"MRI {organ}s", abdomen(data, organ)
    yield "One heartbeat", heartbeat(data)
    yield "One kidney, simulated", simulate(Case("kidney", {"surface": kidney()})).as_cases()


def main():
    titles = [f"{coder}, {align}" for coder in ("Paper", "Ranked") for align in ALIGNMENTS]
    print("Mean error in mm, with the paper's coder's non-zeros; the ranked coder has 20.\n")
    print("| Cohort |", " | ".join(titles), "|\n" + "|---" * 7 + "|")
    for name, cases in cohorts(data_folder()):
        cohort = fit_cohort(cases, Settings(), Runner())
        rows = [
            sweep_cohort(
                replace(cohort, settings=replace(cohort.settings, align=align)), vary=CODERS
            ).rows
            for align in ALIGNMENTS
        ]
        cells = [f"{paper['mean_mm']:.3f} ({paper['nonzeros']:.0f})" for paper, _ in rows]
        cells += [f"{ranked['mean_mm']:.3f}" for _, ranked in rows]
        print(f"| {name} ({len(cohort.cases)}) |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
