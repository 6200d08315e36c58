//! Sparse rows, labels and queries.

use lossmith_io::{Place, Sparse};

use super::*;

#[test]
fn rows_stay_sparse_beside_label_and_group() {
    let file = "# note\n+1 qid:7 3:0.5 1:2 # doc\n\n-1 qid:7\r\n+1 qid:9 0:-1e3\n";
    let table =
        read_with(file, &ReadOptions { targets: strings(&["label"]), ..ReadOptions::default() }).unwrap();
    let (row_starts, indices, values) = (vec![0, 2, 2, 3], vec![1, 3, 0], vec![2.0, 0.5, -1000.0]);
    assert_eq!(table.sparse(), Some(&Sparse { row_starts, indices, values, n_columns: 4 }));
    assert_eq!(cells(&table, "label"), ["1", "-1", "1"]);
    assert_eq!(cells(&table, "group"), ["7", "7", "9"]);
    assert_eq!(table.column("label").unwrap().classes().unwrap().levels, ["-1", "+1"]);
    assert_eq!(table.place(1), Place::Line(4));

    let options =
        ReadOptions { keep: Some(strings(&["f1"])), drop: strings(&["f3"]), ..ReadOptions::default() };
    let table = read_with(file, &options).unwrap();
    assert_eq!((table.columns().len(), &table.sparse().unwrap().indices[..]), (0, &[1, 0][..]));
}

#[test]
fn a_query_file_gives_the_groups_of_a_table_and_of_batches() {
    let folder = tempfile::tempdir().unwrap();
    let (path, queries) = (folder.path().join("rank.train.gz"), folder.path().join("rank.train.query"));
    let file: String = (0..50_000).map(|row| format!("{} {}:{row}\n", row % 5, row % 9)).collect();
    std::fs::write(&path, gzip(file.as_bytes())).unwrap();
    std::fs::write(&queries, "10\n".repeat(5000)).unwrap();
    let options = ReadOptions::default();
    let groups: Vec<String> = (0..50_000).map(|row| (row / 10).to_string()).collect();

    let table = lossmith_io::read(&path, &options).unwrap();
    assert!(cells(&table, "group") == groups);
    assert!(table.sparse().unwrap().row_starts.iter().copied().eq(0..=50_000));
    let batches: Vec<Table> = Reader::open(&path, &options).unwrap().map(Result::unwrap).collect();
    assert!(batches.len() > 1 && batches.iter().flat_map(|batch| cells(batch, "group")).eq(groups));
    assert!(
        batches.iter().flat_map(|batch| &batch.sparse().unwrap().values).eq(&table.sparse().unwrap().values)
    );

    for (sizes, end) in
        [("50001", "counts 50001 rows, but it has 50000"), ("9", "counts 9 rows, but it has more")]
    {
        std::fs::write(&queries, sizes).unwrap();
        assert!(lossmith_io::read(&path, &options).unwrap_err().to_string().ends_with(end));
    }
}

#[test]
fn faults_have_their_line() {
    for (row, fault) in [
        ("1 2:x", "\"2:x\" is not index:value"),
        ("1 2:1 2:3", "the index 2 occurs twice"),
        ("1 99999999999:1", "the index 99999999999 is not below 67108864"),
        ("1,2 2:1", "the label \"1,2\" is not a number"),
        ("1 qid:1 2:1", "either every row has a qid, or none"),
    ] {
        assert_eq!(refusal(format!("0 1:1\n{row}\n")), format!("line 2: not valid libsvm: {fault}"));
    }
}

#[test]
fn a_weight_file_gives_the_weights() {
    let folder = tempfile::tempdir().unwrap();
    let write = |name: &str, text: &str| std::fs::write(folder.path().join(name), text).unwrap();
    let read = |options: &ReadOptions| lossmith_io::read(folder.path().join("t.svm"), options);
    write("t.svm", "1 1:1\n0 1:2\n1 2:1\n");
    write("t.svm.group", "1\n2\n");
    write("t.svm.init", "0\n0\n0\n");
    write("t.svm.weight", "\u{feff}0.5\r\n2\r\n1e-3\r\n\r\n");
    let table = read(&ReadOptions::default()).unwrap();
    assert_eq!([cells(&table, "weight"), cells(&table, "group")], [["0.5", "2", "0.001"], ["0", "1", "1"]]);
    assert!(table.notes()[0].contains("t.svm.init are not read"));

    for (weights, end) in [
        ("1\n1\n", "its .weight file counts 2 rows, but it has more"),
        ("1\n1\n1\n1\n", "its .weight file counts 4 rows, but it has 3"),
        ("1\nheavy\n1\n", "t.svm.weight, line 2: not valid libsvm: \"heavy\" is not a weight"),
    ] {
        write("t.svm.weight", weights);
        let message = read(&ReadOptions::default()).unwrap_err().to_string();
        assert!(message.ends_with(end), "{message}");
    }
    let table = read(&ReadOptions { drop: strings(&["weight"]), ..ReadOptions::default() }).unwrap();
    assert_eq!(table.columns().len(), 2);
}
