//! What cells and columns are taken to mean, and the options that override it.

use lossmith_io::{DateOrder, Decimal, MISSING};

use super::*;

fn column(values: &[&str]) -> String {
    values.iter().fold("x|other\n".to_owned(), |file, value| file + value + "|1\n")
}

#[test]
fn codes_that_only_resemble_numbers_dates_or_booleans_are_text() {
    for values in [
        &["2", "3", "4", "5more", "5more"][..],
        &["1.2.10", "1.3.11", "2.0.12"],
        &["36 months", "60 months"],
        &["2018-19", "2019-20"],
        &["May", "June"],
        &["F", "F"],
        &["yes", "no", "unknown"],
        &["5\" disk", "3\" disk"],
    ] {
        let table = read(column(values));
        assert_eq!(content(&table)[0], ("x".to_owned(), Kind::Text, strings(values)));
    }
}

#[test]
fn extreme_numbers_and_fine_times_keep_their_order() {
    let values = ["-inf", "-1e308", "5e-324", "16777217", "9007199254740991", "1e30", "Infinity"];
    let expected: Vec<f64> = values.iter().map(|value| value.parse().unwrap()).collect();
    assert_eq!(read(column(&values)).columns()[0].numbers().unwrap(), expected);

    let times = ["1:30:15 PM", "2024-01-15 13:30:00.000001", "2024-01-15T13:30:00.000002", "9999-12-31"];
    let expected = [48_615.0, 1_705_325_400.000_001, 1_705_325_400.000_002, 253_402_214_400.0];
    assert_eq!(read(column(&times)).columns()[0].numbers().unwrap(), expected);
}

#[test]
fn none_is_a_category_and_na_is_one_on_request() {
    let file = column(&["None", "NA", "Na", "EU"]);
    let table = read(&file);
    assert_eq!(cells(&table, "x"), ["None", "", "Na", "EU"]);
    assert_eq!(table.notes(), ["read [\"NA\"] as missing in \"x\"; --not-missing keeps a category"]);
    let options = ReadOptions { not_missing: strings(&["NA"]), ..ReadOptions::default() };
    assert_eq!(cells(&read_with(file, &options).unwrap(), "x"), ["None", "NA", "Na", "EU"]);
}

#[test]
fn the_caller_can_add_spellings_of_missing() {
    let options = ReadOptions { missing: strings(&["-999", "unknown"]), ..ReadOptions::default() };
    let table = read_with(column(&["1", "-999", "unknown", "4"]), &options).unwrap();
    assert_eq!(cells(&table, "x"), ["1", "", "", "4"]);
}

#[test]
fn options_settle_what_is_ambiguous() {
    let file = "n;day\n1,234;01/02/2024\n";
    for (decimal, order, expected) in [
        (Decimal::Point, DateOrder::Dmy, ["1234", "1706745600"]),
        (Decimal::Comma, DateOrder::Mdy, ["1.234", "1704153600"]),
    ] {
        let options =
            ReadOptions { decimal: Some(decimal), date_order: Some(order), ..ReadOptions::default() };
        let table = read_with(file, &options).unwrap();
        assert_eq!([cells(&table, "n"), cells(&table, "day")].concat(), expected);
    }
}

#[test]
fn other_columns_settle_what_is_ambiguous() {
    let table = read("a;b;start;end\n1.234;0,5;01/02/2024;13/02/2024\n");
    assert_eq!([cells(&table, "a"), cells(&table, "start")].concat(), ["1234", "1706745600"]);
}

#[test]
fn the_kinds_of_training_hold_for_new_rows() {
    use Kind::*;
    let kinds =
        [("zip", Text), ("blank", Text), ("flag", Boolean), ("day", Date), ("never", Date), ("n", Number)];
    let table =
        read_with("n,never,day,flag,blank,zip\nTrue,,20240115,1,,007\n", &with_kinds(&kinds)).unwrap();
    for ((name, kind), value) in kinds.into_iter().zip(["007", "", "1", "1705276800", "", "1"]) {
        assert_eq!((table.column(name).unwrap().kind(), cells(&table, name)), (kind, strings(&[value])));
    }
}

#[test]
fn a_column_that_nobody_uses_is_no_error() {
    let file = b"a,bad,twin,twin,\n1,1,\xff,x,y\n2,2,x,x,y\n3,oops,x,x,y\n";
    let keep =
        ReadOptions { keep: Some(strings(&["a"])), optional: strings(&["y"]), ..ReadOptions::default() };
    let drop = ReadOptions { drop: strings(&["twin", "column_5"]), ..with_kinds(&[("bad", Kind::Ignore)]) };
    for options in [keep, drop] {
        assert_eq!(content(&read_with(file, &options).unwrap()), content(&read("a\n1\n2\n3\n")));
    }
}

#[test]
fn classes_come_back_as_they_were_given() {
    let options = ReadOptions { targets: strings(&["x"]), ..ReadOptions::default() };
    for (values, levels, codes) in [
        (&["yes", "no", "", "YES"][..], &["no", "yes"][..], &[1, 0, MISSING, 1][..]),
        (&["True", "False"], &["False", "True"], &[1, 0]),
        (&["Yes", "None", "No"], &["No", "None", "Yes"], &[2, 1, 0]),
        (&["10", "007", "7", "2.0", "2", "NA"], &["2.0", "7", "007", "10"], &[3, 2, 1, 0, 0, MISSING]),
        (&["9007199254740993", "9007199254740992"], &["9007199254740992", "9007199254740993"], &[1, 0]),
        (&["b", "=1+1", "a"], &["=1+1", "a", "b"], &[2, 0, 1]),
    ] {
        let classes = read_with(column(values), &options).unwrap().columns()[0].classes().unwrap();
        assert_eq!((classes.levels, classes.codes), (strings(levels), codes.to_vec()));
    }
}

#[test]
fn headers_may_be_numbers_or_absent() {
    assert_eq!(cells(&read("0,1,2\n5,6,7\n"), "1"), ["6"]);
    let expects_name = ReadOptions { targets: strings(&["grape"]), ..ReadOptions::default() };
    assert_eq!(cells(&read_with("400,402,grape\n0.1,0.2,x\n", &expects_name).unwrap(), "402"), ["0.2"]);
    let options = ReadOptions { no_header: true, ..ReadOptions::default() };
    assert_eq!(cells(&read_with("5,a\n6,b\n", &options).unwrap(), "column_1"), ["5", "6"]);
}

#[test]
fn a_row_of_missing_values_can_be_kept_for_prediction() {
    let options = ReadOptions { keep_empty_rows: true, ..ReadOptions::default() };
    assert_eq!(cells(&read_with("a,b\n1,2\n,\n\n3,4\n", &options).unwrap(), "a"), ["1", "", "3"]);
    assert_eq!(cells(&read_with("a\n1\n\"\"\n3\n", &options).unwrap(), "a"), ["1", "", "3"]);
}

#[test]
fn bare_separators_are_kept_only_before_the_last_value() {
    let options = ReadOptions { keep_empty_rows: true, ..ReadOptions::default() };
    assert_eq!(cells(&read_with("a\n1\n\"\"\n", &options).unwrap(), "a"), ["1", ""]);
    // The longer runs span several blocks and batches.
    for run in [1, 200_000, 2_500_000] {
        let gap = ",\n".repeat(run);
        let batches: Vec<Table> =
            reader(format!("a,b\n1,x\n{gap}3,y\n{gap}\n"), &options).unwrap().map(Result::unwrap).collect();
        let numbers = batches.iter().flat_map(|batch| batch.columns()[0].numbers().unwrap());
        let filled: Vec<_> = numbers.clone().enumerate().filter(|(_, number)| !number.is_nan()).collect();
        assert_eq!((numbers.count(), filled), (run + 2, vec![(0, &1.0), (run + 1, &3.0)]));
        let last = batches.last().unwrap();
        assert_eq!(last.place(last.n_rows() - 1), lossmith_io::Place::Line(run as u64 + 3));
    }
}

#[test]
fn a_name_matches_in_another_case_if_only_one_does() {
    let keep = |names| ReadOptions { keep: Some(strings(names)), ..ReadOptions::default() };
    assert_eq!(cells(&read_with("AGE,x\n7,1\n", &keep(&["age "])).unwrap(), "age "), ["7"]);
    assert_eq!(cells(&read_with("AGE,age\n7,1\n", &keep(&["age"])).unwrap(), "age"), ["1"]);
    assert!(read_with("AGE,Age\n7,1\n", &keep(&["age"])).is_err());
    assert!(read_with("x,y\n7,1\n", &keep(&["x", "X"])).is_err());
    let parquet = read_with(include_bytes!("data/pandas.parquet"), &keep(&["Wait_MS"])).unwrap();
    assert_eq!(cells(&parquet, "Wait_MS")[0], "86400.5");
}

#[test]
fn a_header_alone_is_one_empty_batch() {
    let batches: Vec<_> = reader("a,b", &ReadOptions::default()).unwrap().map(Result::unwrap).collect();
    let shapes: Vec<_> = batches.iter().map(|batch| (batch.n_rows(), batch.columns().len())).collect();
    assert_eq!(shapes, [(0, 2)]);
}

#[test]
fn levels_that_look_alike_stay_apart_with_a_note() {
    for twin in ["SÃO PAULO", "São\u{a0}Paulo", "Sa\u{303}o Paulo", "São Paulo."] {
        let table = read(column(&["São Paulo", twin]));
        assert_eq!(cells(&table, "x"), ["São Paulo", twin]);
        assert_eq!(
            table.notes(),
            [format!("\"São Paulo\" and {twin:?} look alike, but are two categories of \"x\"")]
        );
    }
}

#[test]
fn a_column_of_identifiers_gets_a_note() {
    let table = read((0..200).fold("key\n".to_owned(), |file, n| file + &format!("K{n}\n")));
    assert_eq!(table.notes(), ["\"key\" is text with 200 distinct values; --drop it if it is an identifier"]);
}
