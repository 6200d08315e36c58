//! A caller can match what went wrong, and needs one error type for all of lossmith.

use std::ops::ControlFlow;

use lossmith::autodiff::{Graph, TooLarge, TraceError};
use lossmith::check::{CheckError, Checker};
use lossmith::losses::Shape;
use lossmith::ndarray::{Array2, array};
use lossmith::objective::{Objective, ObjectiveError, Rows};
use lossmith::{
    Booster, Column, Dataset, Error, FORMAT_VERSION, Features, Loss, LossError, MAX_CLASSES, Metric, Model,
    Params, Result, Splitting,
};

/// Asserts that `$result` is this variant, with this text.
macro_rules! assert_error {
    ($result:expr, $variant:pat $(if $guard:expr)?, $text:expr) => {{
        let error: Error = $result.err().expect("this must fail");
        assert!(matches!(&error, $variant $(if $guard)?), "{error:?}");
        assert!(error.to_string().contains($text), "{error}");
    }};
}

/// The error that `?` makes of a failing call's.
macro_rules! converted {
    ($call:expr) => {{
        let own = $call.err().expect("this must fail").to_string();
        let convert = || -> Result<()> { Ok(_ = $call?) };
        let error = convert().unwrap_err();
        assert!(error.to_string().ends_with(&own), "{error}");
        error
    }};
}

fn booster() -> Booster {
    Params::default().n_estimators(2).build().unwrap()
}

fn fit(loss: &str, data: &Dataset) -> Result<Model> {
    booster().fit(&Loss::new(loss)?, data)
}

fn table() -> Dataset<'static> {
    Dataset::new(Features::named([("x", vec![1.0, 2.0, 3.0, 4.0].into())]), vec![0.0, 1.0, 0.0, 1.0])
}

fn words() -> Column<'static> {
    Column::from_text(["a", "b", "a", "b"].map(Some))
}

#[test]
fn a_table_that_lacks_something() {
    let empty = Array2::<f64>::zeros((0, 1));
    assert_error!(
        fit("squared", &Dataset::new(&empty, Vec::<f64>::new())),
        Error::NoRows { table: Some(name) } if name == "training",
        "the training data has no rows"
    );
    assert_error!(
        fit("squared", &table().with_weights(vec![0.0; 4])),
        Error::NoWeight { .. },
        "every weight of the training data is zero"
    );
    let bare = Dataset::new(Features::from_columns(2, Vec::new()), vec![0.0, 1.0]);
    assert_error!(fit("squared", &bare), Error::NoFeatures, "there are no features to learn from");
}

#[test]
fn labels_that_are_no_classes() {
    let classify = |labels: Vec<f64>| {
        let x = Array2::<f64>::zeros((labels.len(), 1));
        booster().training(&Loss::new("softmax")?, &Dataset::new(&x, labels)).classifier(true).run()
    };
    assert_error!(classify(vec![3.0; 2]), Error::OneClass { class } if class == "3", "only one class, `3`");
    assert_error!(classify(vec![f64::NAN; 2]), Error::NoLabels(_), "every label is missing");
    assert_error!(
        classify((0..=MAX_CLASSES).map(|class| class as f64).collect()),
        Error::TooManyClasses { limit: MAX_CLASSES },
        "use a regression loss"
    );
}

#[test]
fn lengths_that_differ() {
    assert_error!(
        fit("squared", &table().with_weights(vec![1.0; 3])),
        Error::Length { expected: 4, found: 3, .. },
        "has 3 rows, but the features have 4"
    );
    let model = fit("squared", &table()).unwrap();
    assert_error!(
        model.predict(&array![[1.0, 2.0]]),
        Error::Length { expected: 1, found: 2, .. },
        "the data has 2 features, but the model has 1"
    );
    let mut predictor = model.row_predictor();
    assert_error!(predictor.raw(&[], &[]), Error::Length { expected: 1, found: 0, .. }, "0 features");
    assert_error!(predictor.raw(&[1.0], &[0.0; 3]), Error::Length { expected: 1, found: 3, .. }, "3 offsets");
}

#[test]
fn columns_that_do_not_suit() {
    assert_error!(
        fit("squared", &table()).unwrap().predict(Features::named([("x", words())])),
        Error::ColumnKind { column, .. } if column == "x",
        "column `x` holds text, such as `a`, but the model was trained with numbers there"
    );
    let data = table().with_column("c", words());
    assert_error!(fit("c*(f - y)^2", &data), Error::ColumnKind { column, .. } if column == "c", "is text");
    assert_error!(
        fit("(1 + (c == \"z\"))*(f - y)^2", &data),
        Error::UnknownLevel { column, .. } if column == "c",
        "`z`, which no training row has"
    );
    assert_error!(
        Features::named([("c", words()), ("c", words())]).check(),
        Error::DuplicateColumn { name } if name == "c",
        "two columns are named `c`"
    );
}

#[test]
fn an_offset_on_one_side() {
    let (with, without) = (table().with_offset(vec![0.5; 4]), table());
    assert_error!(
        fit("squared", &with).unwrap().predict(&array![[1.0]]),
        Error::MissingOffset,
        "needs one here too"
    );
    assert_error!(
        booster().training(&Loss::new("squared").unwrap(), &with).validation("later", &without).run(),
        Error::UnmatchedOffset { table } if table == "later",
        "the training data and `later` must both have an offset (base margin), or neither"
    );
}

#[test]
fn an_earlier_model_that_does_not_fit() {
    let (booster, data, loss, mut checkpoint) = (booster(), table(), Loss::new("squared").unwrap(), None);
    let keep = booster.training(&loss, &data).on_round(|round| {
        checkpoint = round.checkpoint().ok();
        ControlFlow::Break(())
    });
    let (finished, other) = (keep.run().unwrap(), Loss::new("(f[0] - y)^2 + (f[1] - y)^2").unwrap());
    assert_error!(
        booster.training(&loss, &data).resume(&finished).run(),
        Error::Checkpoint(_),
        "cannot resume: the model is finished, not a checkpoint"
    );
    assert_error!(
        booster.training(&loss, &data).validation("new", &data).resume(&checkpoint.unwrap()).run(),
        Error::Checkpoint(_),
        "cannot resume: "
    );
    assert_error!(
        booster.training(&other, &data).init_model(&finished).run(),
        Error::InitModel(_),
        "1 outputs"
    );
}

#[test]
fn a_question_that_a_model_cannot_answer() {
    let model = fit("(f[0] - y)^2 + (f[1] - y)^2", &table()).unwrap();
    assert_error!(model.predict(&array![[1.0]]), Error::SeveralOutputs { count: 2, .. }, "2 values a row");
    assert_error!(model.probabilities(array![[0.5]]), Error::NotAClassifier, "the model is not a classifier");
    assert_error!(
        fit("logistic", &table()).unwrap().evaluate(&table().take(&[0, 2]).unwrap(), &[Metric::Auc]),
        Error::Metric { metric, .. } if metric == "auc",
        "the metric `auc` cannot be taken here: the table has only one class"
    );
    assert_error!("acu".parse::<Metric>(), Error::UnknownMetric { name, .. } if name == "acu", "is none of");
    assert_error!(Splitting::Shuffled.folds(&table(), 5, 0), Error::Split(_), "5 folds, 4 rows");
}

#[test]
fn a_model_from_a_newer_version() {
    let json = format!(r#"{{"format": "lossmith", "version": {}, "model": 0}}"#, FORMAT_VERSION + 1);
    let text = format!(
        "it has format version {}, from a newer lossmith; this one reads up to {FORMAT_VERSION}. Upgrade lossmith",
        FORMAT_VERSION + 1
    );
    assert_error!(
        Model::from_json(&json),
        Error::NewerFormat { path: None, version, newest: FORMAT_VERSION } if *version == FORMAT_VERSION + 1,
        &format!("not a usable lossmith model: {text}")
    );
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, json).unwrap();
    assert_error!(
        Model::load(&file),
        Error::NewerFormat { path: Some(path), .. } if path == file.path(),
        &format!("not a usable lossmith model: {}: {text}", file.path().display())
    );
    assert_error!(Model::from_json("[]"), Error::Model(_), "not a usable lossmith model");
}

#[test]
fn the_errors_of_losses_and_derivatives_convert() {
    assert!(matches!(converted!(Graph::new().parse("1 +", &["x"])), Error::Loss(LossError::Formula(_))));
    assert!(matches!(converted!(Err::<(), _>(TraceError::Nested)), Error::Loss(LossError::Trace(_))));
    assert!(matches!(converted!(Err::<(), _>(TooLarge)), Error::Objective(cause) if cause.is::<TooLarge>()));
    assert!(matches!(converted!(Loss::new("sqared")), Error::Loss(LossError::UnknownLoss { .. })));

    let loss = Loss::new("squared").unwrap();
    let objective = Objective::new(&loss, Shape::default()).unwrap();
    let Error::Objective(cause) = converted!(objective.validate(&Rows::default())) else { panic!() };
    assert!(matches!(cause.downcast_ref(), Some(ObjectiveError::Size { .. })));
    let Error::Check(cause) = converted!(Checker::new(&loss).formulas("f -", None)) else { panic!() };
    assert!(matches!(cause.downcast_ref(), Some(CheckError::Formula { .. })));
}

#[cfg(feature = "export")]
#[test]
fn the_errors_of_export_convert() {
    use lossmith::export::{ExportError, Format};
    let Error::Export(cause) = converted!("pmml".parse::<Format>()) else { panic!() };
    assert!(matches!(cause.downcast_ref(), Some(ExportError::UnknownFormat(_))));
}

#[cfg(feature = "files")]
#[test]
fn the_errors_of_files_convert() {
    use lossmith::{files, io};
    let file = tempfile::NamedTempFile::new().unwrap();
    for error in
        [converted!(io::read(&file, &io::ReadOptions::default())), converted!(files::read(&file, "y"))]
    {
        let Error::Table(cause) = error else { panic!("{error:?}") };
        assert!(matches!(cause.downcast_ref(), Some(io::Error { cause: io::Cause::Empty, .. })));
    }
    assert!(matches!(converted!(Err::<(), _>(files::Error::Booster(Error::NoFeatures))), Error::NoFeatures));
    let unfit = || Err::<(), _>(files::Error::Unfit { place: "a.csv".into(), problem: "no".into() });
    assert!(matches!(converted!(unfit()), Error::Table(cause) if cause.is::<files::Error>()));
}

#[cfg(all(feature = "files", not(feature = "parquet")))]
#[test]
fn a_build_without_parquet_says_so() {
    let read = || lossmith::io::Reader::new(&b"PAR1\x15\x04"[..], &Default::default());
    assert!(converted!(read()).to_string().contains("without its feature `parquet`"));
}

#[cfg(feature = "report")]
#[test]
fn the_errors_of_a_report_are_the_same_type() {
    let (model, empty) = (fit("squared", &table()).unwrap(), table().take(&[]).unwrap());
    let report = lossmith::Report::new(&model).features(empty.features());
    assert_error!(report.page(), Error::NoRows { table: None }, "the data has no rows");
}
