"""The Compose demo's set-up: fill each participant's folder under HANDOUT with its own kit and data."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import tomli_w

from evenhand.provision import AUTHORITY_FOLDER, Federation, provision
from evenhand_core.documents import read_toml

FEDERATION = Path(__file__).with_name("federation.toml")


def evenhand(*words: str | Path) -> None:
    subprocess.run([sys.executable, "-m", "evenhand", *words], check=True)


def prepare(folder: Path) -> None:
    """Write NAME/kit for every participant, NAME/data.csv for data holders, and the operator's jobs."""
    from evenhand.adult import adult_table, load_adult
    from evenhand.planning.options import build_job
    from evenhand.planning.paper import PAPER_OPTIONS, paper_residents
    from evenhand.training.split import deal, write_files

    provision(FEDERATION, folder / "kits")
    for kit in list((folder / "kits").iterdir()):
        (folder / kit.name).mkdir()
        kit.rename(folder / kit.name / "kit")

    adult = adult_table()
    write_files(adult, deal(adult, sites=3), folder / "sites")
    sites = sorted((folder / "sites").iterdir())
    options = ["--label", "income", "--positive", ">50K", "--sensitive", "sex"]
    evenhand("init", *sites, *options, "--out", folder / "operator/train.toml")
    for site in sites:
        site.rename(folder / site.stem / "data.csv")

    for name, residents in paper_residents(load_adult()).groupby("community"):
        residents.drop(columns="community").to_csv(folder / str(name) / "data.csv", index=False)
    (folder / "operator/plan.toml").write_text(tomli_w.dumps(build_job(None, PAPER_OPTIONS).plain()))


def give_consent(handout: Path) -> None:
    """Consent to the training job as each site's owner would, unless that was done at an earlier start."""
    done = handout / AUTHORITY_FOLDER / "consented"
    if not done.exists():
        sites = Federation.read(FEDERATION).sites
        job = read_toml(handout / "operator/train.toml") | {"sites": list(sites)}
        with tempfile.TemporaryDirectory() as scratch:
            (job_file := Path(scratch, "train.toml")).write_text(tomli_w.dumps(job))
            for site in sites:
                own = handout / site
                evenhand("consent", job_file, "--kit", own / "kit", "--data", own / "data.csv")
        done.touch()


def hand_out(handout: Path) -> None:
    """Does nothing the second time, so that keys, ledgers and unfinished jobs stay valid."""
    done = handout / AUTHORITY_FOLDER / "handed-out"
    if not done.exists():
        with tempfile.TemporaryDirectory() as scratch:
            prepare(Path(scratch))
            for own in handout.iterdir():
                shutil.copytree(Path(scratch, own.name), own, dirs_exist_ok=True)
        done.touch()
    give_consent(handout)
    print("Every participant has its kit and data.")


if __name__ == "__main__":
    hand_out(Path(sys.argv[1]))
