"""Which row is the header and which column is which: said aloud, or refused where it is in doubt."""

from pathlib import Path

import pytest

import fairrec_cli as fr
from fairrec_cli.tables.columns import Layout
from fairrec_cli.tables.reading import read_batches, read_table
from tests.samples import FIXTURES

ROLES = ("user", "item", "rating")


def table_of(content, roles=ROLES, names=(), **layout):
    Path("t.csv").write_text(content)
    return read_table("t.csv", Layout(**layout), roles, names)


def values_of(table, roles=ROLES):
    return [table.data[table.need(role)].to_pylist() for role in roles]


def test_a_prediction_by_another_name_comes_before_the_rating(fairrec, cases):
    assert fairrec.json("audit other-score-name.csv --sensitive gender")["ks"] == 1
    assert fr.audit("other-score-name.csv", "gender")["score_column"] == "predicted_score"
    for line in (
        "audit other-score-name.csv --sensitive gender",
        "adjust other-score-name.csv --sensitive gender --method ldt --output out.csv",
        "rank --relevance other-score-name.csv --method max-relevance",
    ):
        note = fairrec(line).notices["column-roles"].text
        assert "'predicted_score'" in note and "'user'" not in note


@pytest.mark.parametrize(
    ("header", "roles"),
    [
        ("user,item,score,position", ("user", "item", "score", "position")),
        ("User ID,item_id,relevance,Rank", ("user", "item", "score", "position")),
        ("user,item,score,grade", ("user", "item", "relevance", "grade")),
        ("id,user,rating,prediction", ("id", "user", "truth", "prediction")),
    ],
)
def test_columns_with_their_roles_own_names_get_no_notice(noticed, header, roles):
    values_of(table_of(f"{header}\n7,8,0.5,1\n", roles), roles)
    assert not noticed()


def test_a_grade_that_a_table_lacks_is_refused_unless_it_has_bare_pairs(noticed):
    layout, roles = Layout(user_column="kunde", grade_column="clickd").where_present(), ("user", "item", "grade")
    assert read_table({"kunde": ["a"], "item": ["x"]}, layout, roles).find("grade") is None and not noticed()
    with pytest.raises(fr.FairrecError, match=r"no column 'clickd'.*clicked"):
        read_table({"kunde": ["a"], "item": ["x"], "label": [1], "clicked": [0]}, layout, roles)


def test_the_batches_of_a_table_give_each_notice_once(noticed):
    batches = read_batches({"customer": ["a"] * 70_000}, Layout(), ["user"])
    given = []
    for batch in batches:
        batch.ids(batch.need("user"))
        given.append(set(noticed()))
    assert given == [{"column-roles"}, set()]


def test_a_rating_beside_an_unknown_score_is_refused_unless_that_has_another_use():
    content = "user,item,rating,als_score\na,x,1,2\n"
    with pytest.raises(fr.FairrecError, match=r"'rating'.*'als_score'.*`score_column`"):
        table_of(content).need("score")
    assert table_of(content, names=["als_score"]).need("score") == 2


def test_a_title_in_the_data_is_not_a_header(fairrec, cases):
    summary = fairrec.json("prepare title-ratings.csv --item-attributes title-as-header.dat --sensitive 3")
    assert {group["group"]: group["size"] for group in summary["groups"]} == {"old": 6, "new": 6}


@pytest.mark.parametrize(
    "content",
    ["1,10,5,film\n2,10,4,show\n", "1,10,5,show\n2,10,4,book\n", "a,member\nb,member\n", "a,guest\nb,member\n"],
)
def test_a_value_that_is_one_of_our_names_makes_no_header(content):
    table = table_of(content)
    assert (len(table), table.has_header) == (2, False)


@pytest.mark.parametrize(
    "above",
    ["Ratings by user\n\n", "Ratings,,,\n,,,\n", "User,anna\nRows,1\n", "ids,ids,values,values\n", "# film, 2020\n"],
)
def test_the_header_is_found_below_a_title(above):
    assert values_of(table_of(f"{above}user,item,rating,2020\na,x,1,2\n")) == [["a"], ["x"], ["1"]]


def test_a_numbered_header_above_numbered_ids_takes_a_flag():
    content = "0,1,2\n0,2,4\n1,2,5\n"
    with pytest.raises(fr.FairrecError, match="user_column='0'"):
        table_of(content)
    assert values_of(table_of(content, user_column="0")) == [["0", "1"], ["2", "2"], ["4", "5"]]
    assert values_of(table_of(content, user_column="1")) == [["0", "0", "1"], ["1", "2", "2"], ["2", "4", "5"]]


@pytest.mark.parametrize("line", ["rank --relevance {}", "prepare {} --sensitive popularity"])
@pytest.mark.parametrize(
    "content",
    ["wide.csv", "wide-bare.csv", "5,0,3,1\n5,0,0,1\n0,1,5,3\n", "user,1,2,3\n7,5,4,3\n", ",0,1,2\n0,5,4,3\n1,5,4,3\n"],
)
def test_a_matrix_is_refused_with_the_shape_that_is_needed(fairrec, cases, line, content):
    Path("m.csv").write_text(content if "\n" in content else Path(content).read_text())
    assert "a row for each pair" in fairrec.error(line.format("m.csv"))


def test_columns_go_by_number_below_a_header_too(fairrec, cases):
    assert "--score-column" in fairrec.error("audit twice-named.csv --sensitive sex")
    assert fairrec.json("audit twice-named.csv --sensitive 3 --score-column 2")["ks"] == 0.5
    assert values_of(table_of("kunde,artikel,note\na,x,1\n", rating_column="3", user_column="1", item_column="2")) == [
        ["a"],
        ["x"],
        ["1"],
    ]


def test_columns_that_no_flag_names_keep_their_places():
    assert values_of(table_of("a,x,99,4\nb,x,99,5\n", rating_column="4")) == [["a", "b"], ["x", "x"], ["4", "5"]]
    with pytest.raises(fr.FairrecError, match="`item_column`"):
        table_of("x,a,4\n", user_column="2").need("item")


def test_a_flag_for_one_file_does_not_break_another(fairrec, cases):
    line = "rank --relevance rel-shopper.csv --evaluate lists.csv --positions 1 --user-column"
    assert [record["user_utility"] for record in fairrec.json(f"{line} shopper") if "file" in record["params"]] == [
        pytest.approx(0.25)
    ]
    assert "no column 'shoper'" in fairrec.error(f"{line} shoper")


@pytest.mark.parametrize(
    ("names", "groups"), [(["10,000", "10"], 2), (["10.000", "10"], 2), (["10.0", "10", "10,00"], 1)]
)
def test_a_mark_between_thousands_is_not_dropped_from_a_group(names, groups):
    assert len(read_table({"g": names}, Layout(), ()).labels(0).names) == groups


def test_groups_sort_by_the_numbers_in_them():
    in_order = ["9", "10", "a9", "a10", "a10b", "b", "é", "f"]
    assert read_table({"g": in_order[::-1]}, Layout(), ()).labels(0).names == in_order


@pytest.mark.parametrize("marker", ["NA", "null", "-"])
def test_a_marker_as_a_group_is_refused_until_it_is_skipped_or_renamed(fairrec, marker):
    rows = "user,item,rating,g\na,x,1,{}\nb,x,2,ZA\nc,x,4,DE\n"
    Path("t.csv").write_text(rows.format(marker))
    assert "line 2" in fairrec.error("prepare t.csv --sensitive g")
    assert "--skip-missing" in fairrec.error("audit t.csv --sensitive g")
    assert len(fairrec.json("audit t.csv --sensitive g --skip-missing")["groups"]) == 2
    Path("t.csv").write_text(rows.format("Namibia"))
    assert len(fairrec.json("prepare t.csv --sensitive g")["groups"]) == 3


@pytest.mark.parametrize("other", ["acme", "Acme.", "NULL", "#REF!"])
def test_a_provider_that_may_be_another_or_none_is_refused(other):
    with pytest.raises(fr.FairrecError, match=other):
        read_table({"seller": ["Acme", other]}, Layout(), ()).providers(0)


def test_codes_that_differ_in_case_are_two_providers():
    assert len(read_table({"seller": ["001xAbC", "001xAbc", "Acme", "Acne"]}, Layout(), ()).providers(0).names) == 4


def test_a_header_is_found_above_long_texts_and_between_spaces():
    assert len(table_of('user,item,rating,review\na,x,1,"' + "the user rating of an item\n" * 30 + '"\n')) == 1
    assert values_of(table_of("Exported today\nitem user rating\nx a 1\n")) == [["a"], ["x"], ["1"]]


@pytest.mark.parametrize(
    ("header", "roles", "rival"),
    [
        ("user,sku,product", ROLES, "sku"),
        ("id,tier,product", ("id", "item"), "id"),
        ("id,user,product", ROLES, None),
        ("user,movieId,movie", ROLES, None),
        ("user,item,sku", ROLES, None),
    ],
)
def test_a_loose_name_with_a_rival_is_refused_until_one_is_named(header, roles, rival):
    if rival:
        with pytest.raises(fr.FairrecError, match=f"{rival!r}.*`item_column`"):
            table_of(f"{header}\n1,2,3\n", roles)
    table = table_of(f"{header}\n1,2,3\n", roles, item_column=rival)
    assert rival in (None, table.columns[table.need("item")])


@pytest.mark.parametrize(
    "header",
    [
        "qid,docno,docid",
        "query_id,doc_id,query",
        "query-id,corpus-id,x",
        "user_idx,item_idx,x",
        "personId,contentId,x",
        "customer,movieId,item_idx",
        "customer,docno,query_id",
    ],
)
def test_the_names_of_search_and_of_other_tools_need_no_flag(header):
    assert values_of(table_of(f"{header},rating\na,x,9,1\n")) == [["a"], ["x"], ["1"]]


@pytest.mark.parametrize("role", ["position", "grade"])
@pytest.mark.parametrize(("header", "flag"), [("", "3"), ("user,item,slot\n", "3"), ("user,item,slot\n", "Slot")])
def test_positions_and_grades_are_named_by_their_own_flags(role, header, flag):
    Path("t.csv").write_text(f"{header}a,x,1\n")
    roles = ("user", "item", role)
    table = read_table("t.csv", Layout(**{f"{role}_column": flag}).where_present(), roles)
    assert values_of(table, roles) == [["a"], ["x"], ["1"]]


def test_a_long_list_of_columns_starts_with_the_likeliest():
    table = read_table({f"c{k}": [1] for k in range(40)} | {"genders": [1]}, Layout(), ())
    with pytest.raises(fr.FairrecError, match=r"It has: genders, .*and 11 more"):
        table.column("gender")


@pytest.mark.parametrize("command", ["audit in.csv --sensitive g", "rank --relevance in.csv"])
def test_ratings_do_not_stand_in_for_an_unnamed_score_unless_they_are_named(fairrec, command):
    Path("in.csv").write_text("user,item,rating,g,svd\na,x,1,F,0.25\nb,x,2,M,1.5\n")
    assert "'svd', and either could be meant as the scores. Name one with --score-column" in fairrec.error(command)
    assert fairrec.json(f"{command} --score-column rating") != fairrec.json(f"{command} --score-column svd")


def test_a_first_column_that_counts_the_rows_is_refused_until_the_users_are_named():
    content = "0,7,31,0.5\n1,7,32,0.25\n2,8,31,0.75\n"
    with pytest.raises(fr.FairrecError, match=r"user_column='1'.*user_column='2'.*item_column='3'"):
        table_of(content)
    assert values_of(table_of(content, user_column="1"))[0] == ["0", "1", "2"]
    assert values_of(table_of(content, user_column="2", item_column="3", rating_column="4"))[0] == ["7", "7", "8"]


def test_a_misspelt_keyword_names_the_function_that_was_called():
    with pytest.raises(TypeError, match=r"^evaluate\(\) .* 'heldout'.* 'held_out'"):
        fr.evaluate("lists.csv", heldout="held.csv")
    with pytest.raises(TypeError, match=r"^Model.predict\(\) .* 'user_column'"):
        fr.load_model(FIXTURES / "format-1" / "ldt.npz").predict("pairs.csv", user_col="a")
