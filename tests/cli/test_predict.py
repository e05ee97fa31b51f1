import os
import subprocess
import sys

COMMAND = [sys.executable, "-m", "backgraft"]


def test_predict_keeps_rows_in_place_and_text_inert(run, model, tmp_path):
    (tmp_path / "new.csv").write_text("t (k);=id;prediction;E\n2,25;=1+1;007;-3\n-1;-a;8;3\nNA;@b;9;6\n")
    status, output, errors = run("predict", model, "new.csv")
    assert status == 0
    assert output.splitlines() == [
        "t (k),'=id,prediction,E,new prediction",
        "2.25,'=1+1,007,-3,0.5",
        "-1,'-a,8,3,",
        "NA,'@b,9,6,",
    ]
    assert "missing or infinite value (line 4)" in errors and "domain (line 3)" in errors


def test_predict_leaves_other_columns_as_they_were(run, model, tmp_path):
    (tmp_path / "new.csv").write_text("phone,plate,ref,coating,E,T (K)\n123 456,12d3,(5),none,3,4\n")
    assert run("predict", model, "new.csv")[1].splitlines()[1] == "123 456,12d3,(5),none,3,4,3.0"


def test_predict_is_light_and_survives_a_closed_pipe(model, tmp_path):
    (tmp_path / "new.csv").write_text("E,T (K)\n1,4\n")
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-X", "importtime", *COMMAND[1:], "predict", model, "new.csv"]
    ended = subprocess.run(command, cwd=tmp_path, stdout=writer, stderr=subprocess.PIPE, text=True)
    os.close(writer)
    assert ended.returncode == 141
    assert "BrokenPipe" not in ended.stderr
    assert not {"numba", "sklearn", "sympy", "pandas", "scipy"} & set(ended.stderr.split())
