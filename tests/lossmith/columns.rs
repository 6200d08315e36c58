//! Labels, groups and weights of any type, and copies of rows.

use lossmith::ndarray::{Array1, Array2, array, s};
use lossmith::synthetic::Random;
use lossmith::{Column, Dataset, Features, Loss, Metric, Params, Partition, Splitting};

fn numbers<'a>(values: impl Into<Column<'a>>) -> Vec<f64> {
    values.into().numbers().into_owned()
}

fn train(loss: &str, data: &Dataset) -> lossmith::Result<lossmith::Model> {
    Params::default().n_estimators(5).build()?.fit(&Loss::new(loss)?, data)
}

#[test]
fn any_number_comes_in_any_list() {
    macro_rules! each_list {
        ($($number:ty),*) => {$({
            let list = [3 as $number, 0 as $number, 100 as $number];
            let (vector, array) = (list.to_vec(), Array1::from(list.to_vec()));
            let view = array.view();
            let borrowed: [Column; 6] =
                [(&list).into(), list[..].into(), (&vector).into(), (&array).into(), view.into(), (&view).into()];
            let owned: [Column; 4] = [list.into(), vector.clone().into(), array.clone().into(), list.into_iter().collect()];
            assert!(borrowed.into_iter().chain(owned).all(|column| numbers(column) == [3.0, 0.0, 100.0]));
            assert_eq!(numbers(array.slice_move(s![..;-2])), [100.0, 3.0]);
        })*};
    }
    each_list!(u8, u16, u32, u64, u128, usize, i8, i16, i32, i64, i128, isize, f32, f64);
    assert_eq!(numbers([true, false]), [1.0, 0.0]);
    assert_eq!(numbers([i16::MIN, i16::MAX]), [-32768.0, 32767.0]);
    assert_eq!(numbers([i64::MIN, 1 - (1 << 53)]), [-(2_f64.powi(63)), 1.0 - 2_f64.powi(53)]);
    assert_eq!(Column::from(["b", "a", "b"]).levels().unwrap(), ["b", "a"]);
}

#[test]
fn borrowed_floats_are_not_copied() {
    let (x, labels, weights) = (Array2::<f32>::zeros((2, 1)), vec![1.0, 2.0], array![3.0, 4.0]);
    let data = Dataset::new(&x, &labels).with_weights(&weights);
    assert_eq!(data.labels()[0].numbers().as_ptr(), labels.as_ptr());
    assert_eq!(data.weights().unwrap().numbers().as_ptr(), weights.as_ptr());
}

#[test]
fn the_types_do_not_change_the_model() {
    let x = Array2::from_shape_fn((120, 2), |(row, column)| (row * (3 + column) % 17) as u8);
    let labels: Vec<bool> = (0..120).map(|row| x[[row, 0]] + x[[row, 1]] > 15).collect();
    let (weights, groups): (Vec<u16>, Vec<i64>) =
        (0..120).map(|row| (row % 4, i64::from(row) / 6 - 9)).unzip();
    let typed = Dataset::new(&x, &labels).with_weights(&weights).with_column("group", &groups);
    let floats = Dataset::new(x.mapv(f64::from), numbers(&labels))
        .with_weights(numbers(&weights))
        .with_column("group", numbers(&groups));
    for loss in ["logistic", "lambdarank"] {
        assert_eq!(train(loss, &typed).unwrap().to_json(), train(loss, &floats).unwrap().to_json());
    }
}

#[test]
fn groups_named_by_large_integers_stay_apart() {
    let x = Array2::from_shape_fn((120, 1), |(row, _)| (row * 5 % 13) as f64);
    let with_groups = |first: u64| {
        let (labels, groups): (Vec<u64>, Vec<u64>) =
            (0..120).map(|row| (row * 7 % 4, first + row / 6)).unzip();
        Dataset::new(&x, labels).with_column("group", groups)
    };
    let outcome = |data: &Dataset| {
        let fold = Splitting::Grouped.holdout(data, 0.3, 0).unwrap();
        let model = train("pairwise", &data.take(&fold.train).unwrap()).unwrap();
        (model.evaluate(data, &[Metric::Loss, Metric::Ndcg(3)]).unwrap(), fold)
    };
    let expected = outcome(&with_groups(0));
    for first in [(1 << 53) - 7, u64::MAX - 20] {
        let found = outcome(&with_groups(first));
        assert_eq!(found.1, expected.1);
        assert!(
            found.0.iter().zip(&expected.0).all(|(a, b)| (a - b).abs() < 1e-9),
            "{found:?} for {expected:?}"
        );
    }

    // As numbers they are rounded, so they are refused wherever that would merge them.
    let message = |loss, data: Dataset| train(loss, &data).unwrap_err().to_string();
    assert!(
        message("(sum(f, by=group + 1) - y)^2", with_groups(1 << 60)).contains("too large to tell apart")
    );
    let classes: Vec<u64> = (0..120).map(|row| (row % 3) + ((row % 2) << 60)).collect();
    assert!(message("softmax", Dataset::new(&x, classes)).contains("too large to tell apart"));
}

#[test]
fn rows_are_taken_in_any_order_and_any_number_of_times() {
    let sparse = Features::from_csr(2, &[0, 1, 1, 3, 4, 4], &[1, 0, 1, 0], &[1.5, 2.5, 3.5, 4.5]).unwrap();
    let data = Dataset::new(sparse, ["a", "b", "c", "a", "d"])
        .with_weights([1_u8, 2, 3, 4, 5])
        .with_offset([0.1, 0.2, 0.3, 0.4, 0.5])
        .with_column("id", [u64::MAX, 7, 8, 9, 1 << 60]);
    let columns = |data: &Dataset| -> Vec<Vec<f64>> {
        let others = [&data.labels()[0], data.weights().unwrap(), data.features().column("id").unwrap()];
        let features = data.features().view().into_columns();
        features.iter().chain(others).map(|column| column.numbers().into_owned()).collect()
    };
    let mut random = Random::new(0);
    for count in 0..40 {
        let rows: Vec<usize> = (0..count).map(|_| random.uniform(0.0, 5.0) as usize).collect();
        let pick = |all: Vec<f64>| rows.iter().map(|&row| all[row]).collect::<Vec<_>>();
        assert_eq!(
            columns(&data.take(&rows).unwrap()),
            columns(&data).into_iter().map(pick).collect::<Vec<_>>()
        );
    }
    assert_eq!(data.take(&[1, 5, 0]).unwrap_err().to_string(), "cannot take row 5: the data has 5 rows");

    let divided =
        data.with_partitions(vec![Partition { index: 0, rows: 2 }, Partition { index: 1, rows: 3 }]);
    assert_eq!(divided.take(&[1, 1, 4]).and_then(|part| part.take(&[2])).unwrap().rows(), 1);
    assert!(divided.take(&[4, 1]).unwrap_err().to_string().contains("in order"));
}
