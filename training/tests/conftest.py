import random
import re
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="session")
def keyprint(tmp_path_factory):
    program = tmp_path_factory.mktemp("bin") / "keyprint"
    subprocess.run(["go", "build", "-o", program, "./cmd/keyprint"], cwd=ROOT, check=True)
    return str(program)


@pytest.fixture(scope="session")
def typing(tmp_path_factory):
    """Eight simulated typists, each with a vouched session that a stranger's follows."""
    draw, rows = random.Random(1), ["user,session,press_ms,release_ms,key,enrol"]
    keys = ["KeyA", "KeyE", "KeyT", "KeyK", "KeyO", "KeyN", "Space", "Space", "ShiftLeft", "Backspace", "ArrowUp"]
    for user in range(8):
        for session, typist, count in [("own", user, 1020), ("taken", (user + 4) % 8, 400)]:
            press = 0.0
            for _ in range(count):
                press += (110 + 30 * typist) * draw.lognormvariate(0, 0.3)
                release = press + (50 + 15 * typist) * draw.lognormvariate(0, 0.1)
                rows.append(f"u{user},{session},{press:.1f},{release:.1f},{draw.choice(keys)},{session == 'own'}")
    path = tmp_path_factory.mktemp("data") / "typing.csv"
    path.write_text("\n".join(rows))
    return path


@pytest.fixture(scope="session")
def data(keyprint, typing, tmp_path_factory):
    """The folder of a server that has had the typing, and has stopped."""
    folder = tmp_path_factory.mktemp("server")
    serve = [keyprint, "serve", "--data", folder, "--listen", "127.0.0.1:0", "--shadow"]
    with subprocess.Popen(serve, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as server:
        try:
            url = next(found[1] for line in server.stderr if (found := re.search(r"url=(\S+)", line)))
            subprocess.run([keyprint, "send", "--data", folder, "--url", url, typing], check=True)
            (folder / "alert.json").write_text(server.stdout.readline())
        finally:
            server.terminate()
    return folder
