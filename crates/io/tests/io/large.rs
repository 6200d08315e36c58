//! Files of many blocks: cuts between rows, late evidence, batches and threads.

use lossmith_io::{Decimal, Place};

use super::*;

/// Enough rows of [`padded`] for three waves of blocks.
const N_ROWS: usize = 40_000;

fn padded(cell: impl Fn(usize) -> String) -> String {
    let filler = "-=".repeat(60);
    (0..N_ROWS).fold("x;filler\n".to_owned(), |file, row| file + &cell(row) + ";" + &filler + "\n")
}

fn streamed(file: &str, options: &ReadOptions, name: &str) -> Vec<Vec<String>> {
    reader(file, options).unwrap().map(|batch| cells(&batch.unwrap(), name)).collect()
}

#[test]
fn quoted_line_ends_read_as_the_csv_crate_wrote_them() {
    let texts = ["plain", "a\nb", "\"", "say \"hi\",\n\"bye\"", "1,2\n3,4\n\n5", "é,\"\nz"];
    let text = |row: usize| texts[row * row % 7 % texts.len()].to_owned() + &"x".repeat(row % 200);
    let mut writer = csv::WriterBuilder::new().terminator(csv::Terminator::CRLF).from_writer(Vec::new());
    writer.write_record(["n", "text"]).unwrap();
    (0..N_ROWS).for_each(|row| writer.write_record([row.to_string(), text(row)]).unwrap());
    let file = String::from_utf8(writer.into_inner().unwrap()).unwrap();
    let expected: Vec<String> = (0..N_ROWS).map(text).collect();

    for n_threads in [1, 3] {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(n_threads).build().unwrap();
        let table = pool.install(|| read(&file));
        assert!(cells(&table, "text") == expected);
        assert!(table.columns()[0].numbers().unwrap().iter().copied().eq((0..N_ROWS).map(|row| row as f64)));
        let mut line = 2;
        for (row, text) in expected.iter().enumerate() {
            assert_eq!(table.place(row), Place::Line(line));
            line += text.lines().count() as u64;
        }
    }
    let batches = streamed(&file, &ReadOptions::default(), "text");
    assert!(batches.len() > 1 && batches.concat() == expected);
}

#[test]
fn the_last_row_can_settle_a_column() {
    for (early, late, first_and_last) in [
        ("01/02/2024", "02/13/2024", ["1704153600", "1707782400"]),
        ("1,234", "0,5", ["1.234", "0.5"]),
        ("7", "0,5", ["7", "0.5"]),
        ("", "word", ["", "word"]),
        ("NA", "2024-01-15", ["", "1705276800"]),
    ] {
        let file = padded(|row| if row + 1 < N_ROWS { early } else { late }.to_owned());
        let whole = cells(&read(&file), "x");
        assert_eq!([&whole[0], &whole[N_ROWS - 1]], first_and_last);
        assert!(streamed(&file, &ReadOptions::default(), "x").concat() == whole);
    }
}

#[test]
fn numbers_between_rows_that_wait_keep_their_rows() {
    let special = [(10_000, "1,234", "1.234"), (N_ROWS - 1, "2,5", "2.5")];
    let find = |row| special.iter().find(|special| special.0 == row);
    let table = read(padded(|row| find(row).map_or(row.to_string(), |special| special.1.to_owned())));
    let expected = (0..N_ROWS).map(|row| find(row).map_or(row.to_string(), |special| special.2.to_owned()));
    assert!(cells(&table, "x").into_iter().eq(expected));
}

#[test]
fn a_late_third_answer_makes_booleans_text() {
    let table =
        read(padded(|row| ["yes", "no", "maybe"][if row + 1 < N_ROWS { row % 2 } else { 2 }].to_owned()));
    assert_eq!(table.columns()[0].text().unwrap().levels, ["maybe", "no", "yes"]);
}

#[test]
fn a_late_stray_word_has_its_line_in_a_table_and_in_batches() {
    let file = padded(|row| if row == 39_000 { "oops".to_owned() } else { row.to_string() });
    let start = "line 39002, column \"x\": \"oops\" is not a number";
    assert!(refusal(&file).starts_with(start));
    let last = reader(&file, &ReadOptions::default()).unwrap().last().unwrap();
    assert!(last.unwrap_err().to_string().starts_with(start));
}

#[test]
fn an_empty_column_of_a_given_kind_does_not_hold_batches_back() {
    let batches = streamed(&padded(|_| String::new()), &with_kinds(&[("x", Kind::Date)]), "x");
    assert!(batches.len() > 2 && batches.concat() == vec![""; N_ROWS]);
}

#[test]
fn a_continuous_target_is_numbers_and_no_classes() {
    let file = (0..200_000).fold("y\n".to_owned(), |file, row| file + &format!("{row}.5\n"));
    let options =
        ReadOptions { targets: strings(&["y"]), decimal: Some(Decimal::Point), ..ReadOptions::default() };
    let target = read_with(file, &options).unwrap().remove("y").unwrap();
    assert!(target.numbers().unwrap().iter().copied().eq((0..200_000).map(|row| f64::from(row) + 0.5)));
    assert!(target.classes().unwrap_err().to_string().contains("too many for classes"));
}

#[test]
fn numbers_of_any_length_round_as_the_standard_library_does() {
    let number = |row: usize| {
        let digits = (row as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (row % 61);
        let mut text = digits.to_string();
        text.insert(row % 7 % text.len(), '.');
        ["", "-"][row % 2].to_owned() + &text
    };
    let expected: Vec<f64> = (0..N_ROWS).map(|row| number(row).parse().unwrap()).collect();
    for mark in [".", ","] {
        let table = read(padded(|row| number(row).replace('.', mark)));
        assert!(table.columns()[0].numbers().unwrap() == expected);
    }
}

#[test]
fn spilled_columns_have_the_numbers_and_the_errors_of_those_in_memory() {
    // Numbers that single precision holds and that it does not, a column that starts late, and one that waits for its mark.
    let row = |row: usize| {
        let late = if row < 50_000 { String::new() } else { row.to_string() };
        let waits = if row == 45_000 {
            "1,234"
        } else if row == 59_000 {
            "0,5"
        } else {
            "7"
        };
        format!("{row};{};{late};{waits};row;{}{}\n", 100_000_001 + row, row % 2, ";12345".repeat(40))
    };
    let header =
        (0..40).fold("small;large;late;waits;text;y".to_owned(), |header, at| format!("{header};x{at}"));
    let file = (0..60_000).fold(header + "\n", |file, at| file + &row(at));
    let plain = ReadOptions { targets: strings(&["y"]), ..ReadOptions::default() };
    let spilling = ReadOptions { spill: true, ..plain.clone() };
    let (held, spilled) = (read_with(&file, &plain).unwrap(), read_with(&file, &spilling).unwrap());
    for (held, spilled) in held.columns().iter().zip(spilled.columns()) {
        assert_eq!(held.to_string(), spilled.to_string());
        assert_eq!(spilled.spilled().is_none(), ["text", "y"].contains(&held.name()));
        if let Some((held, spilled)) = held.numbers().zip(spilled.spilled()) {
            assert!(held.iter().map(|x| x.to_bits()).eq(spilled.to_vec().into_iter().map(f64::to_bits)));
        }
    }
    let total = format!("1799970000;;;;Total;{}\n", ";".repeat(40));
    for (last, refusal) in
        [(row(0).replace("100000001", "oops"), "line 60002, column \"large\""), (total, "line 60002")]
    {
        let error = read_with(file.clone() + &last, &spilling).unwrap_err().to_string();
        assert!(error.starts_with(refusal), "{error}");
    }
}

#[test]
fn a_number_that_stands_for_no_value_does_so_only_as_it_is_spelled() {
    let file = padded(|row| ["-999", "-999.0", "5", ""][row % 4].to_owned());
    let table =
        read_with(file, &ReadOptions { missing: strings(&["-999"]), ..ReadOptions::default() }).unwrap();
    assert!(cells(&table, "x").iter().eq(["", "-999", "5", ""].iter().cycle().take(N_ROWS)));
}
