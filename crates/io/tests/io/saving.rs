//! However a table is saved, it reads as the clean file does.

use super::*;

const ROWS: [[&str; 5]; 5] = [
    ["when", "price", "count", "city", "ok"],
    ["2024-01-15", "1234.5", "12000", "Köln", "true"],
    ["2024-02-03", "-0.25", "3", "New York", "false"],
    ["1969-12-31", "", "7", "a, b; c", ""],
    ["", "19.99", "45", "", "false"],
];

fn save(separator: &str, respell: impl Fn(&str) -> String) -> String {
    let field = |cell: &str| {
        let cell = respell(cell);
        if cell.contains(separator.trim_matches(' ')) && !cell.starts_with('"') {
            format!("\"{cell}\"")
        } else {
            cell
        }
    };
    ROWS.iter().map(|row| row.map(field).join(separator) + "\n").collect()
}

fn clean() -> String {
    save(",", str::to_owned)
}

fn respelled(separator: &str, pairs: &[(&str, &str)]) -> String {
    save(separator, |cell| pairs.iter().find(|pair| pair.0 == cell).map_or(cell, |pair| pair.1).to_owned())
}

#[track_caller]
fn assert_same(file: impl AsRef<[u8]>) {
    let shown = String::from_utf8_lossy(file.as_ref());
    assert_eq!(content(&read(&file)), content(&read(clean())), "{shown}");
}

#[test]
fn the_clean_file() {
    let expected = [
        ("when", Kind::Date, ["1705276800", "1706918400", "-86400", ""]),
        ("price", Kind::Number, ["1234.5", "-0.25", "", "19.99"]),
        ("count", Kind::Number, ["12000", "3", "7", "45"]),
        ("city", Kind::Text, ["Köln", "New York", "a, b; c", ""]),
        ("ok", Kind::Boolean, ["1", "0", "", "0"]),
    ];
    assert_eq!(
        content(&read(clean())),
        expected.map(|(name, kind, cells)| (name.into(), kind, strings(&cells)))
    );
}

#[test]
fn separators_quotes_and_padding() {
    for separator in [";", "\t", "|", ", ", " ; "] {
        assert_same(save(separator, str::to_owned));
        assert_same(save(separator, |cell| format!("\"{cell}\"")));
    }
    assert_same(save("|", |cell| format!("  {cell}\u{a0}\0")));
    assert_same(format!("sep=:\n{}", save(":", str::to_owned)));
    assert_same(clean().replace('\n', ",\n"));
    assert_same(clean().replace('\n', ",\n").replacen(",\n", "\n", 1));
    assert_eq!(cells(&read("a b\n1 2\n3 4\n"), "b"), ["2", "4"]);
}

#[test]
fn line_ends_and_empty_rows() {
    for line_end in ["\r\n", "\r", "\n\n", "\r\r\n", "\n  \n", "\n,,,,\n", "\n-,-,-,---,-\n"] {
        assert_same(clean().replace('\n', line_end));
    }
    assert_same(clean().trim_end());
}

#[test]
fn encodings_and_compression() {
    let marked = format!("\u{feff}{}", clean());
    let little: Vec<u8> = marked.encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_same(&marked);
    assert_same(&little);
    assert_same(marked.encode_utf16().flat_map(u16::to_be_bytes).collect::<Vec<u8>>());
    assert_same(gzip(&little));
    assert_same([gzip(&marked.as_bytes()[..40]), gzip(&marked.as_bytes()[40..])].concat());

    let latin: Vec<u8> = clean().chars().map(|c| c as u8).collect();
    let options = ReadOptions { encoding: Some("latin1".into()), ..ReadOptions::default() };
    assert_eq!(content(&read_with(&latin, &options).unwrap()), content(&read(clean())));
    assert_eq!(
        refusal(&latin),
        "line 2, column \"city\": the text is not UTF-8; name its encoding, as in --encoding windows-1252"
    );
}

#[test]
fn rows_above_the_header() {
    for title in [
        "Sales\n",
        "Sales, by city, in euros\n\n",
        "Sales,,,,\n,,,,\n",
        "Exported:,2024-05-01\nBy:,finance\n\n",
        "# one, two, three\n",
        "sale,,,place,\n",
        "\n\n",
    ] {
        assert_same(title.to_owned() + &clean());
        assert_same(title.replace(',', ";") + &save(";", str::to_owned));
    }
    let options = ReadOptions { skip_rows: Some(1), ..ReadOptions::default() };
    let table = read_with(format!("\"a,b,c,d,e\n{}", clean()), &options).unwrap();
    assert_eq!(content(&table), content(&read(clean())));
}

#[test]
fn the_row_numbers_of_pandas() {
    assert_same(
        clean()
            .lines()
            .zip(["", "0", "1", "2", "3"])
            .map(|(row, n)| format!("{n},{row}\n"))
            .collect::<String>(),
    );
    assert_eq!(cells(&read(",a\n0,x\n1,y\n"), "a"), ["x", "y"]);
}

#[test]
fn spellings_of_missing_and_of_truth() {
    for marker in ["NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "\\N", "?", "<NA>"] {
        assert_same(respelled(",", &[("", marker)]));
    }
    for placeholder in ["None", "-", ".", "#DIV/0!", "missing"] {
        assert_same(respelled(",", &[("", placeholder)]).replace(&format!("45,{placeholder}"), "45,"));
    }
    for (yes, no) in [("TRUE", "FALSE"), ("True", "false"), ("yes", "No"), ("T", "F"), ("y", "n")] {
        assert_same(respelled(",", &[("true", yes), ("false", no)]));
    }
}

#[test]
fn spellings_of_numbers() {
    for [large, negative, small, whole] in [
        ["1234,5", "-0,25", "19,99", "12000"],
        ["1.234,5", "-0,25", "19,99", "12.000"],
        ["1\u{a0}234,5 €", "0,25- €", "19,99 €", "12 000"],
        ["$1,234.50", "($0.25)", "$19.99", "12,000"],
        ["1'234.5", "−0.25", "+19.99", "12000.0"],
        ["1.2345e3", "-25E-2", "1999%", "1.2e+4"],
    ] {
        let pairs = [("1234.5", large), ("-0.25", negative), ("19.99", small), ("12000", whole)];
        for separator in [",", ";", "\t"] {
            assert_same(respelled(separator, &pairs));
        }
    }
}

#[test]
fn spellings_of_dates() {
    for [first, second, third] in [
        ["15/01/2024", "03/02/2024", "31/12/1969"],
        ["1/15/2024", "2/3/2024", "12/31/1969"],
        ["1/15/24 12:00 AM", "2/3/24 0:00", "12/31/69"],
        ["15.01.2024", "3.2.2024", "31.12.1969"],
        ["2024/01/15", "2024/2/3", "1969/12/31"],
        ["15 Jan 2024", "3-Feb-24", "31 December 1969"],
        ["Mon, January 15th, 2024", "Feb. 3, 2024", "Dec 31 1969"],
        ["15JAN2024", "03feb2024 00:00:00", "31DEC1969:00:00:00"],
        ["2024-01-15T00:00:00Z", "2024-02-03 01:00:00+01:00", "1969-12-31 00:00:00 UTC"],
    ] {
        assert_same(respelled(",", &[("2024-01-15", first), ("2024-02-03", second), ("1969-12-31", third)]));
    }
}
