"""Only a site's owner learns how its file differs from the others'."""

import json

from deployment import evenhand
from lenders import three_sites


def test_only_the_owner_learns_which_column_is_in_other_units(deploy):
    frames = three_sites(400)
    frames["west"]["income"] *= 1000
    deployment = deploy(frames).start("coordinator", "trustee", *frames)
    job, out = deployment.consent(deployment.job(method="fedavg")), deployment.folder / "run"
    said = deployment.operator("submit", job, "--out", out, expect=2).stderr
    assert "At 1 of the 3 sites" in said
    assert not any(word in said for word in ("west", "income", "--keep"))
    assert [name for name in frames if (deployment.state(name) / "objections").exists()] == ["west"]
    [told] = (deployment.state("west") / "objections").iterdir()
    assert "'income' here are about" in told.read_text()


def test_an_audit_across_sites_refuses_a_shift_at_one_of_them(deploy):
    frames = three_sites(400)
    deployment = deploy(frames).start("coordinator", "trustee", *frames)
    job, out = deployment.consent(deployment.job(method="fedavg")), deployment.folder / "run"
    deployment.operator("submit", job, "--out", out)
    frames["west"].assign(income=frames["west"]["income"] * 100).to_csv(deployment.data("west"), index=False)
    deployment.consent(job)
    audit = ["audit", out, "--kit", deployment.kit("operator")]
    assert "At 1 of the sites, a column is on another scale" in evenhand(*audit, expect=2).stderr
    assert json.loads(evenhand(*audit, "--allow-shift", "--json").stdout)["sites_with_shift"] == 1
