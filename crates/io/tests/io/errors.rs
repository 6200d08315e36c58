//! Bad input is refused with its place, its cause and a fix.

use proptest::prelude::*;

use super::*;

#[test]
fn whole_messages() {
    assert_eq!(
        refusal("note,price\n\"two\nlines\",1\n\nb,2\nc,about 3\n"),
        "line 6, column \"price\": \"about 3\" is not a number; correct it, pass --missing 'about 3' if it \
         stands for no value, or read the column as categories with --kind price=text"
    );
    assert_eq!(
        refusal("a,n\nx,5\ny,\"1,234\"\n"),
        "line 3, column \"n\": \"1,234\" could have a decimal mark or a thousands mark; pass --decimal point \
         or --decimal comma"
    );
    assert_eq!(
        refusal("day\n01/01/2024\n01/02/2024\n"),
        "line 3, column \"day\": the order of day and month in \"01/02/2024\" is ambiguous; pass \
         --date-order dmy, mdy or ymd"
    );
}

#[test]
fn each_fault_has_its_cause_and_place() {
    for (file, start) in [
        ("", "the file is empty"),
        ("\u{feff} \r\n", "the file is empty"),
        ("a,b,a\n1,2,3\n", "columns 1 and 3 are both named \"a\""),
        ("a,,c\n1,2,3\n", "line 2: column 2 holds \"2\" but has no name"),
        ("a,b\n1,2\n3\n4,5\n", "line 3: the row has 1 field(s) where the header has 2"),
        ("a,b\r1,2\r3,4,5\r", "line 3: the row has 3 field(s) where the header has 2"),
        ("a,b\n1,5,2,5\n3,5,4,5\n", "line 2: the row has 4 field(s) where the header has 2"),
        ("a,b\n1,x\n2,\"y\n3,z\n", "line 3: a quote opens here"),
        ("a,b\n1,\"x\n2,\"y\"\n", "line 2: a quote opens here"),
        ("a,\"b\n1,\"x\"\n2,y\n", "line 1: a quote opens here"),
        ("5.1,3.5,setosa\n4.9,3.0,setosa\n", "line 1: this row holds values where the column names"),
        ("a;b\nx;1.234\n", "line 2, column \"b\": \"1.234\" could have a decimal mark"),
        ("a\tb\nx\t1.234\nx\t2.345\nx\t1,5\n", "line 4, column \"b\": \"1,5\" is not a number"),
        ("a,b\nx,$1\ny,€2\n", "line 3, column \"b\": \"€2\" is not a number"),
        ("a,b\nx,1.5 kg\ny,2 kg\n", "line 2, column \"b\": \"1.5 kg\" is not a number"),
        ("d\n2024-02-28\n2024-02-29\n2024-02-30\n", "line 4, column \"d\": \"2024-02-30\" is not a date"),
        ("d\n13/01/2024\n14/01/2024\n01/15/2024\n", "line 4, column \"d\": \"01/15/2024\" is not a date"),
        ("city,n\na,1\nb,2\nTotal,3\n", "line 4: this row holds the totals"),
        ("PK\u{3}\u{4}", "this is an Excel workbook"),
        ("[{\"a\": 1}]", "this is JSON"),
        ("a\0,\0b\0\n\0", "this is binary data, or UTF-16"),
    ] {
        let message = refusal(file);
        assert!(message.starts_with(start), "{file:?} gave: {message}");
    }
}

#[test]
fn a_category_may_be_called_total() {
    assert_eq!(read("firm,n\na,1\nb,2\nTotal,9\n").n_rows(), 3);
}

#[test]
fn a_frequent_word_among_many_numbers_is_still_stray() {
    let file = (0..100).fold("x\n".to_owned(), |file, n| file + &format!("{n}\nunknown\n"));
    assert!(refusal(file).starts_with("line 3, column \"x\": \"unknown\" is not a number"));
}

#[test]
fn a_missing_column_is_named() {
    let options = ReadOptions { keep: Some(strings(&["price"])), ..ReadOptions::default() };
    let message = |file| read_with(file, &options).unwrap_err().to_string();
    assert_eq!(message("Prices,b\n1,2\n"), "there is no column \"price\"; did you mean \"Prices\"?");
    assert_eq!(message("a,b\n1,2\n"), "there is no column \"price\"; the columns are [\"a\", \"b\"]");
}

#[test]
fn a_gzip_file_that_is_cut_short_is_an_error() {
    let file = gzip(format!("a\n{}", "1\n".repeat(1000)).as_bytes());
    assert!(read_with(&file[..file.len() - 4], &ReadOptions::default()).is_err());
}

#[test]
fn errors_name_the_file() {
    let error = lossmith_io::read("no-such-file.csv", &ReadOptions::default()).unwrap_err();
    assert!(error.to_string().starts_with("no-such-file.csv: "));
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 2000,
        rng_seed: prop::test_runner::RngSeed::Fixed(1),
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_text_gives_a_whole_table_or_an_error(file in "([,;\"\n\r .:/ö€(%-]|1|12|2024|jan|NA|qid:|\n){0,40}") {
        if let Ok(table) = read_with(&file, &ReadOptions::default()) {
            prop_assert!(content(&table).iter().all(|(_, _, cells)| cells.len() == table.n_rows()));
        }
    }
}
