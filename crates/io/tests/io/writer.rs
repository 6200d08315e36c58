//! Predictions as CSV.

use std::io::{self, ErrorKind};

use lossmith_io::{Cells, CsvWriter, MISSING};

use super::*;

#[test]
fn numbers_read_back_exactly_and_in_order() {
    let any_float = |n: u64| f64::from_bits(n.wrapping_mul(0x9e37_79b9_7f4a_7c15));
    let mut values: Vec<f64> = (0..40_000).map(any_float).filter(|x| !x.is_nan()).collect();
    values.extend([-0.0, 1.0, 1e16, 5e-324, f64::MAX, f64::INFINITY, f64::NEG_INFINITY]);
    let mut writer = CsvWriter::new(Vec::new(), &["prediction"]).unwrap();
    values.chunks(35_000).for_each(|batch| writer.write(&[Cells::Numbers(batch)]).unwrap());
    let text = String::from_utf8(writer.finish().unwrap()).unwrap();
    let bits = text.lines().skip(1).map(|line| line.parse::<f64>().unwrap().to_bits());
    assert!(bits.eq(values.iter().map(|x| x.to_bits())));
}

#[test]
fn text_stays_text() {
    let levels = strings(&["=1+1", "@a", " -2+3", "\tx", "-1", "+", "a,\"b\"\nc", "a;=b", "007"]);
    let expected = ["'=1+1", "'@a", "' -2+3", "'\tx", "-1", "+", "a,\"b\"\nc", "a;=b", "007", ""];
    let codes: Vec<u32> = (0..9).chain([MISSING]).collect();
    let mut writer = CsvWriter::new(Vec::new(), &["=class", "p", "q"]).unwrap();
    let numbers = Cells::Matrix { values: &[-0.5, 2.0].repeat(10), width: 2 };
    writer.write(&[Cells::Text { codes: &codes, levels: &levels }, numbers]).unwrap();

    let file = writer.finish().unwrap();
    let mut reader = csv::Reader::from_reader(&file[..]);
    assert_eq!(reader.headers().unwrap(), vec!["'=class", "p", "q"]);
    let rows: Vec<_> = reader.records().map(Result::unwrap).collect();
    assert_eq!(rows, expected.map(|text| vec![text, "-0.5", "2"]));
}

#[test]
fn a_closed_pipe_is_an_ordinary_error() {
    let (read_end, write_end) = io::pipe().unwrap();
    let mut writer = CsvWriter::new(write_end, &["prediction"]).unwrap();
    drop(read_end);
    assert_eq!(writer.write(&[Cells::Numbers(&[1.0])]).unwrap_err().kind(), ErrorKind::BrokenPipe);
}

#[test]
fn columns_must_fit_the_header() {
    let mut writer = CsvWriter::new(io::sink(), &["a", "b"]).unwrap();
    for columns in [&[Cells::Numbers(&[1.0])][..], &[Cells::Numbers(&[1.0]), Cells::Numbers(&[])]] {
        assert_eq!(writer.write(columns).unwrap_err().kind(), ErrorKind::InvalidInput);
    }
}
