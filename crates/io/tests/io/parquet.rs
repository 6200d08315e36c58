//! Files written by pyarrow, pandas and polars, with `data/make_parquet.py`.

use lossmith_io::{LevelOrder, Place};

use super::*;

const TYPES: &[u8] = include_bytes!("data/types.parquet");
const PANDAS: &[u8] = include_bytes!("data/pandas.parquet");
const WAITS: [&str; 4] = ["86400.5", "", "-2", "0"];

fn without_list(options: ReadOptions) -> ReadOptions {
    ReadOptions { drop: strings(&["list"]), ..options }
}

#[test]
fn every_type_reads_as_its_value() {
    use Kind::*;
    let expected = [
        ("id", Number, "9007199254740992", "9007199254740992"),
        ("unsigned", Number, "4294967295", "0"),
        ("half", Number, "0.5", "-2"),
        ("single", Number, "0.25", "-inf"),
        ("double", Number, "0.1", &1e300.to_string()),
        ("decimal", Number, "19.99", "-0.07"),
        ("wide", Number, "19.99", "-0.07"),
        ("flag", Boolean, "1", "0"),
        ("day", Date, "1705276800", "-86400"),
        ("millis", Date, "1705325400.25", "-86400"),
        ("nanos", Date, "1705325400.25", "-86400"),
        ("clock", Date, "3601", "0"),
        ("city", Text, "Köln", "NA"),
        ("zip", Text, "007", "12"),
        ("written", Date, "1705276800", "-86400"),
    ]
    .map(|(name, kind, first, last)| (name.to_owned(), kind, strings(&[first, "", last])));
    let table = read_with(TYPES, &without_list(ReadOptions::default())).unwrap();
    assert_eq!(content(&table), expected);
    assert_eq!(table.place(2), Place::Row(3));
    assert_eq!(
        content(&read(include_bytes!("data/spark.parquet"))),
        [expected[10].clone(), expected[5].clone()]
    );
}

#[test]
fn given_kinds_convert_or_refuse() {
    let options = with_kinds(&[("id", Kind::Text), ("day", Kind::Text), ("zip", Kind::Number)]);
    let table = read_with(TYPES, &without_list(options)).unwrap();
    assert_eq!(cells(&table, "id"), ["9007199254740993", "", "9007199254740992"]);
    assert_eq!(cells(&table, "day"), ["2024-01-15", "", "1969-12-31"]);
    assert_eq!(cells(&table, "zip"), ["7", "", "12"]);

    let error = read_with(TYPES, &without_list(with_kinds(&[("double", Kind::Date)]))).unwrap_err();
    assert!(error.to_string().starts_with("row 1, column \"double\": \"0.1\" is not a date"));
}

#[test]
fn classes_keep_all_their_digits() {
    let options = without_list(ReadOptions { targets: strings(&["id", "flag"]), ..ReadOptions::default() });
    let table = read_with(TYPES, &options).unwrap();
    let classes = |name| table.column(name).unwrap().classes().unwrap().levels;
    assert_eq!(classes("id"), ["9007199254740992", "9007199254740993"]);
    assert_eq!(classes("flag"), ["false", "true"]);
}

#[test]
fn one_long_row_group_comes_in_batches() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/io/data/long.parquet");
    let batches: Vec<Table> =
        Reader::open(path, &ReadOptions::default()).unwrap().map(Result::unwrap).collect();
    let numbers = batches.iter().flat_map(|batch| batch.columns()[0].numbers().unwrap());
    assert!(batches.len() > 1 && numbers.copied().eq((0..150_000).map(f64::from)));
    assert_eq!(batches[1].place(0), Place::Row(batches[0].n_rows() as u64 + 1));
}

#[test]
fn lists_and_cut_files_are_refused() {
    assert!(
        refusal(TYPES).starts_with("column \"list\": cannot read this Parquet file: the column is a list")
    );
    assert!(refusal(&TYPES[..TYPES.len() / 2]).starts_with("cannot read this Parquet file"));
    assert_eq!(cells(&read("PAR1,PAR2\n1,2\n"), "PAR1"), ["1"]);
}

#[test]
fn durations_are_seconds_and_periods_are_their_starts() {
    let table = read(PANDAS);
    for name in ["wait_ms", "wait_us", "wait_ns"] {
        assert_eq!(
            (table.column(name).unwrap().kind(), cells(&table, name)),
            (Kind::Number, strings(&WAITS))
        );
    }
    assert_eq!(cells(&read(include_bytes!("data/polars.parquet")), "wait"), WAITS);
    for frequency in ["s", "min", "h", "D", "W", "M", "Q", "Y"] {
        let name = format!("period_{frequency}");
        assert_eq!(table.column(&name).unwrap().kind(), Kind::Date);
        assert_eq!(cells(&table, &name), cells(&table, &format!("start_{frequency}")), "{frequency}");
    }
    assert!(table.notes().iter().any(|note| note.contains("\"fiscal\" counts periods of Y-MAR")));

    let raw = read_with(PANDAS, &ReadOptions { raw_durations: true, ..ReadOptions::default() }).unwrap();
    assert_eq!(cells(&raw, "wait_ms"), ["86400500", "", "-2000", "0"]);
}

#[test]
fn an_index_is_left_out_unless_it_is_asked_for() {
    let table = read(PANDAS);
    assert!(table.column("policy").is_err());
    assert!(table.notes().iter().any(|note| note.contains("--kind policy=KIND")), "{:?}", table.notes());
    let optional = ReadOptions { optional: strings(&["policy"]), ..ReadOptions::default() };
    for options in [with_kinds(&[("policy", Kind::Number)]), optional] {
        assert_eq!(cells(&read_with(PANDAS, &options).unwrap(), "policy"), ["7", "5", "9", "2"]);
    }
}

#[test]
fn categoricals_stay_text_and_keep_their_order() {
    let levels = strings(&["small", "medium; é", "large"]);
    for (file, is_ranked) in [(PANDAS, true), (include_bytes!("data/polars.parquet"), false)] {
        let table = read(file);
        assert_eq!(cells(&table, "size"), ["large", "", "small", "large"]);
        assert_eq!(
            table.column("size").unwrap().order(),
            Some(&LevelOrder { levels: levels.clone(), is_ranked })
        );
    }
    let table = read(PANDAS);
    let edition = table.column("edition").unwrap();
    assert_eq!((edition.kind(), edition.order()), (Kind::Text, None));

    let table = read(include_bytes!("data/no_dictionary.parquet"));
    assert_eq!(table.column("size").unwrap().order(), None);
    assert!(table.notes()[0].contains("does not hold its order"));
}

#[test]
fn damaged_metadata_leaves_the_values_readable() {
    let mut file = PANDAS.to_vec();
    let at = file.windows(12).position(|window| window == b"ARROW:schema").unwrap();
    file[at + 20] = b'!';
    let table = read(file);
    assert!(table.notes()[0].contains("`ARROW:schema` metadata cannot be read"), "{:?}", table.notes());
    assert_eq!(cells(&table, "size"), ["large", "", "small", "large"]);
}

#[test]
fn a_categorical_of_numbers_is_text_unless_it_is_ordered() {
    let table = read_with(include_bytes!("data/codes.parquet"), &ReadOptions::default()).unwrap();
    assert_eq!(
        table.columns().iter().map(|column| column.kind()).collect::<Vec<_>>(),
        [Kind::Text, Kind::Number]
    );
    assert_eq!(cells(&table, "zip"), ["33", "4", "33"]);
}
