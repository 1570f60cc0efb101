import pytest

import hindcast


@pytest.fixture
def imported(tmp_path):
    def run(*texts, **options):
        paths = [tmp_path / f"file-{len(list(tmp_path.iterdir())) + n}" for n in range(len(texts))]
        for path, text in zip(paths, texts, strict=True):
            path.write_text(text)
        run.result = hindcast.import_files(paths, run.log, **options)
        return lambda query, **at: hindcast.sql(run.log, query, **at).rows

    run.log = tmp_path / "log.db"
    return run
