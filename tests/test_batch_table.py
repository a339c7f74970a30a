import pytest

from b3seg import InputError
from b3seg.batch.table import read_table

PLAIN = 'scene,prompt,all\na.ply,"tasse, bleue é",\nb.ply,chair,yes\n'
ROWS = [("a.ply", "tasse, bleue é", False, ""), ("b.ply", "chair", True, "")]


@pytest.fixture
def read(tmp_path):
    def read(content, say=print, **options):
        (tmp_path / "jobs.csv").write_bytes(content.encode() if isinstance(content, str) else content)
        rows = read_table(tmp_path / "jobs.csv", say, **options)
        assert {row.base for row in rows} == {tmp_path}
        return [(row.scene, row.prompt, row.every, row.problem) for row in rows]

    return read


@pytest.mark.parametrize(
    "content",
    [
        PLAIN,
        PLAIN.encode("utf-8-sig"),
        PLAIN.encode("utf-16"),
        ("\ufeff" + PLAIN).encode("utf-16-be"),
        PLAIN.replace("\n", "\r\n"),
        PLAIN.replace("\n", "\r"),
        "scene;prompt;all\na.ply;tasse, bleue é;FALSCH\nb.ply;chair;WAHR",
        "scene\tprompt\tall\na.ply\ttasse, bleue é\t0\nb.ply\tchair\t1\n",
        "sep=~\nscene~prompt~all\na.ply~tasse, bleue é\nb.ply~chair~TRUE\n",
        ' ALL , Prompt,"Scene"\n no , "tasse,\n bleue\xa0é", """a.ply"""\nx,chair ,b.ply\n',
        '"Big" jobs; scene by scene,,\n,,\n\n' + PLAIN + ",,\n  \n# the end\n",
        ',Scenes,Prompts,All,,\n1,a.ply,"tasse, bleue é",,,a note\n2,b.ply,chair,Yes,,,,\n',
        PLAIN.replace("b.ply", "scene,prompt,all\nb.ply"),
    ],
)
def test_as_spreadsheets_save_it(read, content):
    assert read(content) == ROWS


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (PLAIN.encode("cp1252"), 'line 2 is not UTF-8. Save it as "CSV UTF-8"'),
        ("scene,prompt\na,b".encode("utf-16-le"), "it is not UTF-8 text"),
        (b"PK\3\4....", "it is a workbook"),
        ("a.ply,mug\n", 'no line names the columns "scene" and "prompt"'),
        ("scene,prompt,Prompt\na,b,c", 'two columns are called "prompt"'),
        ("title\nscene,prompt\n,\n", "it has no rows"),
        ('scene,prompt,note\na.ply,mug,\nb.ply,mug,"wide\nc.ply,mug,\n', "on line 3, a quote opens a cell"),
        ("", "the file is empty"),
    ],
)
def test_a_table_that_is_unclear_is_refused(read, content, cause):
    with pytest.raises(InputError, match=f"Cannot read .*jobs.csv: {cause}"):
        read(content)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("a.ply,mug,,,red", "has more cells than the header"),
        (",mug", "has no scene"),
        ("a.ply", "has no prompt"),
        ("a.ply,mug,maybe", 'has "maybe" for all'),
        ("a.ply,mug,,start", "has a view but no cameras"),
    ],
)
def test_a_row_that_is_unclear_fails_alone(read, line, cause):
    bad, good = read(f"Jobs\nscene,prompt,all,view\n\n{line}\nb.ply,chair,yes")
    assert bad[3].startswith(f"Line 4 of jobs.csv {cause}") and good == ROWS[1]


def test_other_columns_are_named_and_all_has_a_default(read):
    said = []
    rows = read("scene,prompt,all,Artist\na,b,,Kim\nc,d,no,", said.append, every=True)
    assert [row[2] for row in rows] == [True, False] and said == ["Columns that are not used: Artist"]
