"""A test cannot cut the power, so it asks the writer's own connection whether a commit waits for the disk."""

from support.small_log import write

from hindcast.store.log.writer import take_over

FULL = 2


def test_sqlite_syncs_at_every_commit(tmp_path):
    with take_over(write(tmp_path / "log.db")) as writer:
        assert writer.database.scalar("pragma synchronous") == FULL


def test_postgres_syncs_although_the_session_was_told_not_to(postgres_location):
    with take_over(write(f"{postgres_location}&options=-csynchronous_commit%3Doff")) as writer:
        assert writer.database.scalar("show synchronous_commit") == "on"
