import pytest

from xstrain.io.atomic import drafts


def test_a_failed_write_leaves_every_old_file_and_no_litter(tmp_path):
    old = [tmp_path / "a.txt", tmp_path / "b.txt"]
    for path in old:
        path.write_text("old")
    with pytest.raises(OSError, match="full"), drafts(old, overwrite=True) as (first, _):
        first.write_text("new")
        raise OSError("The disk is full.")
    assert {path: path.read_text() for path in tmp_path.iterdir()} == dict.fromkeys(old, "old")


def test_a_replaced_file_keeps_its_link_and_its_permissions(tmp_path):
    real, link = tmp_path / "real.txt", tmp_path / "link.txt"
    real.write_text("old")
    real.chmod(0o600)
    link.symlink_to(real)
    with drafts([link], overwrite=True) as (draft,):
        draft.write_text("new")
    assert (link.is_symlink(), real.read_text(), real.stat().st_mode & 0o777) == (True, "new", 0o600)
