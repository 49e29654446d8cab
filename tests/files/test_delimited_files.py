"""CSV as people and spreadsheets save it."""

import csv
import gzip
import io
import random

import pyarrow as pa
import pytest
from reading import CLEAN, CLEAN_VALUES, left_out, places, read, refusal, save, source, values

from calipers.errors import InputError
from calipers.inputs.files import FileOptions, storage

SAME_AS_CLEAN = {
    "semicolons.csv": CLEAN.replace(",", ";").replace(".", ","),
    "semicolons and points.csv": CLEAN.replace(",", ";"),
    "tabs.txt": CLEAN.replace(",", "\t").replace("\n", "\r\n"),
    "pipes.txt": CLEAN.replace(",", "|").replace("\n", "\r"),
    "mark.csv": "\ufeff" + CLEAN.replace("id,label,proba", '"id",Label , PROBA'),
    "title.csv": "Scores of the June model,,\n,,\n" + CLEAN,
    "metadata.csv": "sep=,\nTarget,churn\n# run 7\n" + CLEAN,
    "gaps.csv": CLEAN.replace("3,0", "\n,,\n  \n3,0") + "\n,,,,\n",
    "spaces.csv": CLEAN.replace(",", " , "),
    "percent.csv": "label,proba\n0,10%\n1,80 %\n0,60%\n1,40%\n1,90%\n0,30%\n",
    "floats.csv": CLEAN.replace(",1,", ",1.0,").replace(",0,", ",0.0,"),
    "index.csv": CLEAN.removeprefix("id"),
    "unfinished.csv": CLEAN.rstrip(),
    "trailing.csv": CLEAN.replace("\n", ",\n"),
    "run[1].csv": CLEAN,
    "zipped.csv.gz": gzip.compress(CLEAN.encode()),
    "zipped.csv.zst": pa.compress(CLEAN.encode(), "zstd", asbytes=True),
    "twice.csv": "".join(f"{line},{line.split(',')[1]}\n" for line in CLEAN.splitlines()),
    "inches.csv": CLEAN.replace("2,1", '2" nail,1').replace("4,1", '"Four" she said,1'),
    "other bytes.csv": CLEAN.replace("2,1", "é,1").replace("id", "clé").encode("cp1252"),
}


@pytest.mark.parametrize("name", SAME_AS_CLEAN)
def test_same_values_as_the_clean_file(name):
    assert read(save(SAME_AS_CLEAN[name], name)) == CLEAN_VALUES


@pytest.mark.parametrize(
    ("text", "named"),
    [
        (CLEAN.replace("0.6", "0,6"), "line 4 of preds.csv has 4 cells"),
        (CLEAN.replace("3,0,", "3,"), "line 4 of preds.csv has 2 cells"),
        (CLEAN + "7,1", "line 8 of preds.csv has 2 cells, but the header has 3. The file may be cut off"),
        (CLEAN + "Total,3,3.1\n\n", 'line 8 of preds.csv starts with "Total"'),
        (CLEAN + "Mean,1,0.5\n", "line 8"),
        (CLEAN.replace("0.6", "high"), '"high" on line 4'),
        ('label,pred,note\n1,1,"a\n0,0,b\n1,0,c\n', "line 2 of preds.csv opens a quote"),
        ('label,pred,note\n1,1,"a\n0,0,b\n1,0,"c"\n', "line 2 of preds.csv opens a quote"),
        ("label,pred\na,b\n\ufeffLabel,Pred\nb,b\n", "repeated on line 3"),
        (CLEAN + CLEAN, "repeated on line 8"),
        ("label,pred,label\n1,1,1\n0,1,1\n", "differ on line 3"),
        ("label,target,proba\n0,1,0.2\n", '"label", "target"'),
        ("label,proba\n", "no rows"),
        ("label,proba\n\n,\n", "no rows"),
        ("", "no rows"),
        ("label,pred\na,a\ncafé,a\n".encode("cp1252"), "line 3 of preds.csv. Name the file's encoding"),
        (CLEAN.encode("utf-16"), "`encoding="),
        (gzip.compress(CLEAN.encode())[:-12], "damaged or cut off"),
        ("label,pred\na," + "b" * 10_001, "limit of 10,000 characters"),
    ],
    ids=lambda given: ascii(given[-25:]),
)
def test_the_cause_is_named(text, named):
    assert named in refusal(save(text))


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-8-sig"])
def test_another_encoding(encoding):
    path = save("label,pred\ncafé,thé\n".encode(encoding))
    assert read(path, encoding=encoding) == {"truth": ["café"], "pred": ["thé"]}


def test_a_wrong_or_unknown_encoding():
    assert "not ascii text" in refusal(save("label,pred\né,é\n"), encoding="ascii")
    with pytest.raises(InputError, match="no encoding"):
        FileOptions(encoding="klingon")


def test_a_label_that_sounds_like_a_summary():
    assert read(save("label,pred\ngood,good\naverage,good\n"))["truth"] == ["good", "average"]


def test_rows_left_out_are_counted_and_lines_stay_true():
    path = save('June\n\nlabel,pred,note\n1,1,"two\nlines"\n\n,,\n0,1,\n,,only a note\n\n')
    assert left_out(path) == {"above the header": 2, "empty": 3}
    assert places(path) == [f"line {line} of preds.csv" for line in (4, 8, 9)]
    assert read(path)["truth"] == [1, 0, None]


def test_a_line_beyond_the_limit(monkeypatch, any_blocks):
    monkeypatch.setattr(storage, "LONGEST_LINE", 1000)
    assert "line 3 " in refusal(save('label,pred\n1,1\n1,"' + "0,0\n" * 1000))


def random_table(rng):
    labels = rng.choice([[0, 1], [3, 7, 200], ["cat", "NA", "a, b", 'say "hi"', "x;y|z", "é"], ["07", "7", "1.10"]])
    notes = ["", "plain", "two\nlines", '"', "a\tb;c,d|e", "\r\n"]
    return [
        {
            "label": labels[row % len(labels)],
            "pred": rng.choice(labels),
            "proba": rng.choice([0.0, 1.0, 2.5e-7, round(rng.random(), 3), rng.random()]) if row else 0.5,
            "note": rng.choice(notes),
        }
        for row in range(rng.randint(6, 120))
    ]


def in_a_random_dialect(rows, rng):
    """The text of a table, and the line on which each row starts."""
    separator, ending = rng.choice(",;\t|"), rng.choice(["\n", "\r\n", "\r"])
    quoting, decimal = rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]), rng.choice(".,")
    gap, case = rng.choice(["", "", " "]), rng.choice([str.lower, str.upper, str.title])
    names = rng.sample(list(rows[0]), 4)

    def line(cells):
        written = []
        for cell in cells:
            out = io.StringIO()
            csv.writer(out, delimiter=separator, quoting=quoting).writerow([cell])
            written.append(out.getvalue()[:-2])
        return (separator + gap).join(written) + ending

    text = rng.choice(["", "\ufeff"]) + rng.choice(["", f"Run of June{ending}{ending}"]) + line(map(case, names))
    starts = []
    for row in rows:
        if rng.random() < 0.1:
            text += rng.choice(["", " ", separator * 3]) + ending
        starts.append(len(text.encode().splitlines()) + 1)
        text += line(repr(row[name]).replace(".", decimal) if name == "proba" else row[name] for name in names)
    return (text if rng.random() < 0.7 else text.removesuffix(ending)), starts


@pytest.mark.parametrize("seed", range(40))
def test_random_tables_in_every_dialect(seed, any_blocks):
    rng = random.Random(seed)
    rows = random_table(rng)
    text, starts = in_a_random_dialect(rows, rng)
    path = save(gzip.compress(text.encode()) if seed % 5 == 0 else text)
    roles = {"truth": "label", "pred": "pred", "proba": "proba"}
    assert read(path) == {role: [row[name] for row in rows] for role, name in roles.items()}
    assert places(path) == [f"line {line} of preds.csv" for line in starts]


def test_reading_again_gives_the_same_rows_and_progress_only_rises(any_blocks):
    fractions = []
    opened = source(save("label,pred\n" + "a,b\nb,b\n" * 200), progress=fractions.append)
    first = values(opened.batches())
    assert fractions == sorted(fractions) and fractions[-1] == 1
    assert values(opened.batches()) == first


@pytest.mark.parametrize("seed", range(20))
def test_rows_end_where_the_csv_module_ends_them(seed, any_blocks):
    rng = random.Random(seed)
    notes = ['"a"', '"a,b"', '""""', "plain", *rng.sample(['5" nail', '"two\nlines"', '"a ""b""\r\nc"'], seed % 3)]
    text = "note,label,pred,more\n" + "".join(
        f'{rng.choices(notes, range(len(notes), 0, -1))[0]},"r{row}",b,{rng.choice(notes)}\n' for row in range(200)
    )
    assert read(save(text))["truth"] == [row["label"] for row in csv.DictReader(io.StringIO(text, newline=""))]
