import subprocess
import sys

import pandas as pd

LOG = """user,item,event,time
u,a,impression,2024-03-01 10:00
u,b,impression,2024-03-01 10:00
u,b,order,2024-03-01 10:01
u,007,click,2024-03-02 01:00+01:00
"""


def test_check_writes_the_events_as_they_were_understood(lird, tmp_path):
    (tmp_path / "log.csv").write_text(LOG)
    printed = lird("--mode=check", f"--log={tmp_path / 'log.csv'}", f"--output={tmp_path / 'read.csv'}").out
    for part in ("A log of impressions: 3 events", "Repeats: never", "Training would stop: the log has too little"):
        assert part in printed
    assert pd.read_csv(tmp_path / "read.csv", dtype=str, na_filter=False).to_dict("list") == {
        "user": ["u", "u", "u"],
        "session": ["0", "0", "1"],
        "list": ["0", "0", ""],
        "item": ["a", "b", "007"],
        "time": ["2024-03-01 10:00:00+00:00"] * 2 + ["2024-03-02 00:00:00+00:00"],
        "reward": ["0.0", "5.0", "1.0"],
    }


def test_check_loads_no_tensorflow(purchases):
    code = "import sys; from lird_tf import flags, main; main.dispatch(flags.parse(sys.argv[1:])); print(*sys.modules)"
    printed = subprocess.check_output([sys.executable, "-c", code, "--mode=check", f"--log={purchases}"], text=True)
    assert "Repeats: session" in printed
    assert "tensorflow" not in printed.split()
