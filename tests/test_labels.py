import numpy as np
import pytest

from fasttext_det.evaluation import LabelError, read_labelled_folder, split

QUADS = [[[1, 2], [30, 2], [30, 14], [1, 14]], [[5, 20], [60, 20], [60, 40], [5, 40]]]


def folder_with(tmp_path, labels, name="gt_a.txt"):
    (tmp_path / "a.JPG").touch()
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_bytes(labels.encode() if isinstance(labels, str) else labels)
    return tmp_path


@pytest.mark.parametrize(
    "labels",
    [
        "1,2,30,2,30,14,1,14,Café, 3\n5,20,60,20,60,40,5,40,###\n",
        "\ufeff1,2,30,2,30,14,1,14,Café, 3\r\n\r\n  \r\n5,20,60,20,60,40,5,40,###",
        '1 2 30 2 30 14 1 14 "Café, 3"\r5 20 60 20 60 40 5 40 "###"\r',
        '1, 2, 30, 14, "Café, 3"\n5, 20, 60, 40, "###"\n',
        '1 2 30 14 "Café, 3"\n5\t20\t60\t40\t###\n',
        '"1";"2";"30.0";"14";"Café, 3";;\n;;;;\n5;20;60;40;###;;\n',
        "1,2,1,14,30,14,30,2,Café, 3\n5,20,5,40,60,40,60,20,###\n",
    ],
    ids=["2015", "windows", "spaces", "2013 test", "2013 train", "spreadsheet", "anticlockwise"],
)
def test_text_labels_as_people_save_them(tmp_path, labels):
    [image] = read_labelled_folder(folder_with(tmp_path, labels))
    assert image.path == tmp_path / "a.JPG"
    assert image.quads.dtype == np.float32
    assert image.quads.tolist() == QUADS
    assert image.texts == ("Café, 3", "###")
    assert image.dont_care.tolist() == [False, True]


@pytest.mark.parametrize(
    ("line", "text"),
    [
        ("1,2,30,14", ""),
        ("1,2,30,14,2015", "2015"),
        ('1,2,30,14,"1,2,3,4"', "1,2,3,4"),
        ('1 2 30 14 "23\\""', '23"'),
    ],
)
def test_text_is_not_taken_for_coordinates(tmp_path, line, text):
    [image] = read_labelled_folder(folder_with(tmp_path, line))
    assert (image.quads.tolist(), image.texts) == (QUADS[:1], (text,))


@pytest.mark.parametrize(
    "labels",
    [
        "1,2,30,14,a\n\n1,2,x,14,b",
        "1,2,30,14,a\n\n30,2,1,14,backwards",
        "1,2,30,14,a\n\n1,2,1e99,14,b",
        "1,2,30,2,30,14,1,14,a\n\n1,2,30,2,30,14,1,b",
        "\n\n1,2,30,2,30,14,1,b",
        b"1,2,30,14,a\n\n1,2,30,14,caf\xe9",
    ],
)
def test_a_bad_line_is_named(tmp_path, labels):
    with pytest.raises(LabelError, match=r"gt_a\.txt, line 3"):
        read_labelled_folder(folder_with(tmp_path, labels))


@pytest.mark.parametrize("name", ["gt_a.txt", "a.txt", "labels/gt_a.txt"])
def test_an_empty_label_file_means_no_text(tmp_path, name):
    [image] = read_labelled_folder(folder_with(tmp_path, "", name))
    assert (image.quads.shape, image.dont_care.shape) == ((0, 4, 2), (0,))


@pytest.mark.parametrize(("other", "message"), [("b.png", "has no labels"), ("a.png", "could label")])
def test_an_image_without_labels_of_its_own_is_refused(tmp_path, other, message):
    (folder_with(tmp_path, "") / other).touch()
    with pytest.raises(LabelError, match=message):
        read_labelled_folder(tmp_path)


XML = """<?xml version='1.0' encoding='ISO-8859-1'?><tagset>
<image><imageName>b.png</imageName><taggedRectangles/></image>
<image><imageName>a.JPG</imageName><taggedRectangles>
<taggedRectangle x="1.0" y="2.0" width="29.0" height="12.0"><tag>Café</tag></taggedRectangle>
</taggedRectangles></image></tagset>"""


def test_xml_labels(tmp_path):
    (folder_with(tmp_path, XML.encode("latin-1"), "words.xml") / "b.png").touch()
    first, second = read_labelled_folder(tmp_path)
    assert (first.path.name, first.quads.tolist(), first.texts) == ("a.JPG", QUADS[:1], ("Café",))
    assert (second.path.name, second.texts) == ("b.png", ())


@pytest.mark.parametrize(
    ("xml", "message"),
    [(XML, "b.png"), (XML[:-9], "line 5"), (XML.replace("b.png", "a.JPG").replace("29.0", "x"), "bad")],
)
def test_bad_xml_labels(tmp_path, xml, message):
    with pytest.raises(LabelError, match=message):
        read_labelled_folder(folder_with(tmp_path, xml.encode("latin-1"), "words.xml"))


def test_every_fifth_item_is_for_validation():
    assert split(range(11), "validation") == [4, 9]
    assert split(range(11), "train") == [0, 1, 2, 3, 5, 6, 7, 8, 10]
    assert split(range(3), "all") == [0, 1, 2]
    with pytest.raises(ValueError, match="validation"):
        split(range(3), "test")
