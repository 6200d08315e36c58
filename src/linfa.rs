//! Estimators with linfa's `Fit` and `Predict`. They need the feature `linfa`.
//!
//! They take linfa's datasets as they are, with their weights and feature names, and in linfa's version of ndarray.
//! A feature that the loss names is handed to the loss. `Predict` has no error to return, so it panics where
//! [`Model::predictor`] would refuse the records, as linfa's own models do.

use std::marker::PhantomData;

use linfa::dataset::{AsSingleTargets, AsTargets, DatasetBase, Float, Label};
use linfa::traits::{Fit, PredictInplace};
use linfa_ndarray::{Array, Array1, Array2, ArrayBase, Data, Dimension, Ix2};

use crate::{Booster, Cell, Classes, Dataset, Features, Loss, Model};

/// Why a fit failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// Training refused the loss or the data.
    #[error(transparent)]
    Lossmith(#[from] crate::Error),
    /// One of linfa's own steps failed, such as a metric in cross-validation.
    #[error(transparent)]
    Linfa(#[from] linfa::Error),
}

impl From<Error> for crate::Error {
    fn from(error: Error) -> Self {
        match error {
            Error::Lossmith(own) => own,
            Error::Linfa(other) => Self::Data(other.to_string()),
        }
    }
}

/// Fits targets that are floats, one or several for each row.
#[derive(Clone, Debug)]
pub struct Regressor {
    booster: Booster,
    loss: Loss,
}

/// A fitted [`Regressor`]. Its predictions have the type and the number of dimensions of the targets.
#[derive(Clone, Debug)]
pub struct FittedRegressor<Target, Dim> {
    fitted: Fitted,
    targets: PhantomData<(Target, Dim)>,
}

/// Fits classes of any type.
#[derive(Clone, Debug)]
pub struct Classifier {
    booster: Booster,
    loss: Loss,
}

/// A fitted [`Classifier`]. It predicts each row's most likely class.
#[derive(Clone, Debug)]
pub struct FittedClassifier<Class> {
    fitted: Fitted,
    classes: Vec<Class>,
}

impl Regressor {
    /// An estimator with these parameters and this loss.
    pub fn new(booster: Booster, loss: Loss) -> Self {
        Self { booster, loss }
    }
}

impl Classifier {
    /// An estimator with these parameters and this loss, which sees the sorted classes as 0, 1, ….
    pub fn new(booster: Booster, loss: Loss) -> Self {
        Self { booster, loss }
    }
}

impl<D, T> Fit<ArrayBase<D, Ix2>, T, Error> for Regressor
where
    D: Data<Elem: Cell>,
    T: AsTargets<Elem: Float + Cell>,
{
    type Object = FittedRegressor<T::Elem, T::Ix>;

    fn fit(&self, dataset: &DatasetBase<ArrayBase<D, Ix2>, T>) -> Result<Self::Object, Error> {
        let targets = dataset.as_targets();
        let mut labels = targets.lanes(linfa_ndarray::Axis(0)).into_iter().map(|label| label.to_vec());
        let first = labels.next().ok_or_else(|| crate::Error::NoLabels("there is no target".into()))?;
        let data = labels.fold(training_data(dataset, first), Dataset::with_label);
        let model = self.booster.fit(&self.loss, &data)?;
        let width = model.link().names().len();
        if targets.ndim() == 1 && width > 1 {
            let message =
                format!("the loss predicts {width} values a row, so give the targets two dimensions");
            return Err(crate::Error::SeveralOutputs { count: width, message }.into());
        }
        Ok(FittedRegressor { fitted: Fitted::new(model, dataset), targets: PhantomData })
    }
}

impl<D, T> Fit<ArrayBase<D, Ix2>, T, Error> for Classifier
where
    D: Data<Elem: Cell>,
    T: AsSingleTargets<Elem: Label>,
{
    type Object = FittedClassifier<T::Elem>;

    fn fit(&self, dataset: &DatasetBase<ArrayBase<D, Ix2>, T>) -> Result<Self::Object, Error> {
        let targets = dataset.as_targets();
        let mut classes = targets.to_vec();
        classes.sort_unstable();
        classes.dedup();
        if let [only] = &classes[..] {
            return Err(crate::Error::OneClass { class: format!("{only:?}") }.into());
        }
        let labels = targets.iter().map(|label| classes.partition_point(|class| class < label)).collect();
        // A class keeps its place even if none of its rows has weight.
        let places = Classes::Numbers((0..classes.len()).map(|place| place as f64).collect());
        let model =
            self.booster.fit(&self.loss, &training_data(dataset, labels).with_classes(Some(places)))?;
        Ok(FittedClassifier { fitted: Fitted::new(model, dataset), classes })
    }
}

impl<Target, Dim> FittedRegressor<Target, Dim> {
    /// The model, to save or to explain.
    pub fn model(&self) -> &Model {
        &self.fitted.model
    }
}

impl<Class> FittedClassifier<Class> {
    /// The model, to save or to explain. Its classes are positions in [`classes`](Self::classes).
    pub fn model(&self) -> &Model {
        &self.fitted.model
    }

    /// The classes, sorted.
    pub fn classes(&self) -> &[Class] {
        &self.classes
    }

    /// Each row's probability of each of [`classes`](Self::classes).
    pub fn probabilities(
        &self,
        records: &ArrayBase<impl Data<Elem: Cell>, Ix2>,
    ) -> Result<Array2<f64>, Error> {
        let found = self.model().probabilities(self.fitted.predict(records)?)?;
        Ok(Array2::from_shape_fn(found.dim(), |at| found[at]))
    }
}

impl<D, Target, Dim> PredictInplace<ArrayBase<D, Ix2>, Array<Target, Dim>> for FittedRegressor<Target, Dim>
where
    D: Data<Elem: Cell>,
    Target: Float,
    Dim: Dimension,
{
    fn predict_inplace(&self, records: &ArrayBase<D, Ix2>, targets: &mut Array<Target, Dim>) {
        assert_eq!(targets.raw_dim(), self.shape(records.nrows()), "the targets do not fit the records");
        let predictions = self.fitted.predict_or_panic(records);
        targets.iter_mut().zip(predictions).for_each(|(target, value)| *target = Target::cast(value));
    }

    fn default_target(&self, records: &ArrayBase<D, Ix2>) -> Array<Target, Dim> {
        Array::zeros(self.shape(records.nrows()))
    }
}

impl<Target, Dim: Dimension> FittedRegressor<Target, Dim> {
    /// The shape of the predictions for so many rows.
    fn shape(&self, rows: usize) -> Dim {
        let (mut shape, lengths) = (Dim::default(), [rows, self.model().link().names().len()]);
        shape.as_array_view_mut().iter_mut().zip(lengths).for_each(|(axis, length)| *axis = length);
        shape
    }
}

impl<D: Data<Elem: Cell>, Class: Label> PredictInplace<ArrayBase<D, Ix2>, Array1<Class>>
    for FittedClassifier<Class>
{
    fn predict_inplace(&self, records: &ArrayBase<D, Ix2>, targets: &mut Array1<Class>) {
        assert_eq!(targets.len(), records.nrows(), "the targets do not fit the records");
        let places = self.model().likeliest_classes(&self.fitted.predict_or_panic(records));
        targets.iter_mut().zip(places).for_each(|(target, place)| target.clone_from(&self.classes[place]));
    }

    fn default_target(&self, records: &ArrayBase<D, Ix2>) -> Array1<Class> {
        Array1::default(records.nrows())
    }
}

/// A model with the names of its training columns, since linfa predicts from the records alone.
#[derive(Clone, Debug)]
struct Fitted {
    model: Model,
    names: Vec<String>,
}

impl Fitted {
    fn new<T>(model: Model, dataset: &DatasetBase<ArrayBase<impl Data, Ix2>, T>) -> Self {
        Self { model, names: dataset.feature_names().to_vec() }
    }

    fn predict(
        &self,
        records: &ArrayBase<impl Data<Elem: Cell>, Ix2>,
    ) -> crate::Result<ndarray::Array2<f64>> {
        self.model.predictor().predict(&features(records, &self.names))
    }

    fn predict_or_panic(&self, records: &ArrayBase<impl Data<Elem: Cell>, Ix2>) -> ndarray::Array2<f64> {
        self.predict(records).unwrap_or_else(|error| panic!("cannot predict: {error}"))
    }
}

fn training_data<'a, T>(
    dataset: &'a DatasetBase<ArrayBase<impl Data<Elem: Cell>, Ix2>, T>,
    labels: Vec<impl Cell>,
) -> Dataset<'a> {
    let data = Dataset::new(features(&dataset.records, dataset.feature_names()), labels);
    if dataset.weights.is_empty() { data } else { data.with_weights(dataset.weights.to_vec()) }
}

/// The records, which are read in place if they are contiguous by rows or by columns.
fn features<'a>(records: &'a ArrayBase<impl Data<Elem: Cell>, Ix2>, names: &[String]) -> Features<'a> {
    use ndarray::{ArrayView2, ShapeBuilder};
    let in_place = |values, by_column| ArrayView2::from_shape(records.dim().set_f(by_column), values).ok();
    let by_row = records.as_slice().and_then(|values| in_place(values, false));
    let features = match by_row.or_else(|| in_place(records.t().to_slice()?, true)) {
        Some(view) => view.into(),
        None => {
            let columns = records.columns().into_iter().map(|column| column.to_vec().into());
            Features::from_columns(records.nrows(), columns.collect())
        }
    };
    if names.is_empty() { features } else { features.with_names(names) }
}
