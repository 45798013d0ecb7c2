"""Making and changing kits."""

import stat

import pytest

from deployment import evenhand
from evenhand.kits import confirm_trustee, make_keys
from evenhand.provision import provision
from evenhand_core.errors import InputError, RefusedError
from evenhand_core.service.kit import Kit, Members, Peers

FEDERATION = 'trial = true\ncoordinator = "hub.example:7443"\nsites = ["east", "north", "west"]\n'


@pytest.fixture
def file(tmp_path):
    (tmp_path / "federation.toml").write_text(FEDERATION)
    return tmp_path / "federation.toml"


@pytest.fixture
def kits(file):
    provision(file, file.parent / "kits")
    return file.parent / "kits"


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*.*")}


def changed(folder, before):
    return {name for name, content in contents(folder).items() if before.get(name) != content}


def test_kits_are_private_and_the_operator_is_told_whose_keys_it_holds(file, tmp_path):
    told = evenhand("provision", file, "--out", tmp_path / "kits").stdout
    assert "You hold the keys of trustee, east, north, west" in told
    for path in [tmp_path / "kits", *(tmp_path / "kits").rglob("*")]:
        assert stat.S_IMODE(path.stat().st_mode) == (0o700 if path.is_dir() else 0o600)


def test_the_trustees_key_is_made_only_for_a_trial(file, tmp_path):
    file.write_text(FEDERATION.replace("trial = true", ""))
    told = evenhand("provision", file, "--out", tmp_path / "kits", expect=2).stderr
    assert "evenhand request --role trustee" in told and "trial = true" in told
    assert not (tmp_path / "kits").exists()

    make_keys(tmp_path / "own", "trustee", "trustee")
    file.write_text(file.read_text() + '[requests]\ntrustee = "own/request.pem"\n')
    provision(file, tmp_path / "kits")
    assert not any((tmp_path / "kits").rglob("seal-key.pem"))
    assert Kit.open(tmp_path / "kits/east").peers == Peers(sites=("east", "north", "west"), trial=False)


def test_a_federation_whose_trustees_key_was_made_here_stays_a_trial_and_gets_no_second_key(file, kits):
    file.write_text(FEDERATION.replace("trial = true", ""))
    provision(file, kits, renew=["east"], revoke=["trustee"])
    assert Kit.open(kits / "east").peers.trial
    key = (kits / "trustee/seal-key.pem").read_bytes()
    with pytest.raises(InputError, match="must make its own key"):
        provision(file, kits, renew=["trustee"])
    assert (kits / "trustee/seal-key.pem").read_bytes() == key


def test_repeating_changes_nothing_and_renewing_only_one_certificate(file, kits):
    (kits / "east/policy.toml").write_text("smallest_cohort = 5\n")
    before = contents(kits)
    provision(file, kits)
    assert changed(kits, before) == set()
    provision(file, kits, renew=["east"])
    assert changed(kits, before) == {"east/cert.pem"}


def test_a_site_taken_out_of_the_file_is_no_member(file, kits):
    file.write_text(FEDERATION.replace(', "west"', ""))
    provision(file, kits)
    assert "west" not in {it.name for it in Members.read(kits / "coordinator/members.toml").members}


def test_a_key_made_by_the_operator_never_replaces_a_participants_own(file, kits, tmp_path):
    make_keys(tmp_path / "own", "trustee", "trustee")
    file.write_text(FEDERATION + '[requests]\ntrustee = "own/request.pem"\n')
    before = contents(kits)
    with pytest.raises(InputError, match="trustee now has a key of its own"):
        provision(file, kits)
    assert changed(kits, before) == set()


def test_a_request_counts_only_for_its_own_name_and_role(file, tmp_path):
    make_keys(tmp_path / "own", "east", "client")
    file.write_text(FEDERATION + '[requests]\nwest = "own/request.pem"\n')
    with pytest.raises(InputError, match="was not made for the client 'west'"):
        provision(file, tmp_path / "kits")


def test_a_wrong_fingerprint_is_not_confirmed(kits):
    (kits / "east/trustee.fingerprint").unlink()
    with pytest.raises(RefusedError, match="Do not join"):
        confirm_trustee(kits / "east", "0" * 64)
    assert not (kits / "east/trustee.fingerprint").exists()


def test_a_hub_cannot_be_revoked(file, kits):
    with pytest.raises(InputError, match="Provision into a new folder"):
        provision(file, kits, revoke=["coordinator"])


@pytest.mark.parametrize("part", ["key.pem", "cert.pem", "ca.pem", "kit.toml"])
def test_a_damaged_part_of_a_kit_is_named(kits, part):
    (kits / "east" / part).write_bytes((kits / "east" / part).read_bytes()[:30])
    with pytest.raises(InputError, match=part):
        Kit.open(kits / "east")


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        (":7443", "", "HOST:PORT"),
        (":7443", ":77443", "HOST:PORT"),
        ("hub.example", "https://hub.example", "HOST:PORT"),
        ("hub.example", "0.0.0.0", "address that the others dial"),
        ('"west"', '"East"', "taken or repeated: east"),
        ('"west"', '"../west"', "letters, digits"),
        ("sites", "site", "site"),
    ],
)
def test_a_bad_federation_file_is_explained_and_nothing_is_made(file, tmp_path, old, new, cause):
    file.write_text(FEDERATION.replace(old, new))
    with pytest.raises(InputError, match=cause):
        provision(file, tmp_path / "kits")
    assert not (tmp_path / "kits").exists()
