import subprocess

from headwater_gate.base.files import remove_tree


def test_a_deep_closed_tree_is_removed_and_no_link_is_followed(tmp_path):
    script = f"""
        mkdir -p kept tree/closed tree/{"d/" * 1500}; touch kept/file tree/closed/file
        ln -s ../../kept tree/closed/link; chmod 0 tree/closed; chmod 400 kept/file
    """
    subprocess.run(["sh", "-ec", script], cwd=tmp_path, check=True)
    remove_tree(tmp_path / "tree")
    assert [path.name for path in tmp_path.iterdir()] == ["kept"]
    assert (tmp_path / "kept/file").stat().st_mode & 0o777 == 0o400
