import pytest

from tests.support.repos import Repo
from wavelease import WaveleaseError
from wavelease.git.repository import inspect
from wavelease.plan.model import RunOptions


def look(repo, branch="work", **options):
    return inspect(RunOptions.model_validate({"repo": str(repo), **options}), branch)


def refusal(repo, **options):
    with pytest.raises(WaveleaseError) as error:
        look(repo, **options)
    assert error.value.code == "invalid_repository"
    return str(error.value)


def test_a_clone_its_worktrees_and_its_origin_are_one_repository(repo, tmp_path):
    clone = repo.clone(tmp_path / "clone")
    clone.git("worktree", "add", "-q", tmp_path / "linked")
    places = [repo, f"file://{repo}", clone, tmp_path / "linked"]
    assert len({look(place).identity for place in places}) == 1
    assert look(Repo.create(tmp_path / "other")).identity != look(repo).identity


@pytest.mark.parametrize(
    "origin",
    [
        "git@example.invalid:Team/shop.git",
        "ssh://git@example.invalid:22/Team/shop",
        "https://user:secret@example.invalid/team/shop.git/",
    ],
)
def test_the_spellings_of_an_origin_are_one_repository(repo, origin):
    repo.git("remote", "add", "origin", origin)
    assert look(repo).identity == "example.invalid/team/shop"


def test_what_cannot_work_is_refused_with_the_remedy(repo, tmp_path):
    (tmp_path / "empty").mkdir()
    assert "no such folder" in refusal(tmp_path / "missing")
    assert "git init" in refusal(tmp_path / "empty")
    Repo(tmp_path / "empty").git("init", "-q")
    assert "first commit" in refusal(tmp_path / "empty")
    repo.commit({"b": "b"})
    assert "git fetch --unshallow" in refusal(repo.clone(tmp_path / "shallow", "--depth=1"))
    repo.git("config", "uploadpack.allowFilter", "true")
    assert "partial clone" in refusal(repo.clone(tmp_path / "partial", "--filter=blob:none"))
    assert "did you mean 'main'?" in refusal(repo, base="mian")
    assert "no branch, tag or commit" in refusal(repo, base="--all")
    assert "is checked out in" in refusal(repo, branch="main")
    assert "which git tracks" in refusal(repo, copy="README")
    assert "which is not in" in refusal(repo, copy=".env")
    assert "holds a password" in refusal("https://user:secret@example.invalid/shop")
    assert "not a git URL" in refusal("ext::sh -c true")


@pytest.mark.parametrize("branch", ["a..b", "a b", "-x", "x.lock", "HEAD", "main/x"])
def test_an_impossible_branch_name_is_refused(repo, branch):
    assert "Git cannot have a branch" in refusal(repo, branch=branch)


def test_uncommitted_changes_warn(repo):
    assert look(repo).warnings == []
    (repo.path / "draft").write_text("x")
    assert "--include-uncommitted" in look(repo).warnings[0]
