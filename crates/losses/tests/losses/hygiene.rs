//! Whatever names a Rust function uses, the loss that is recorded is that function.

use std::collections::BTreeSet;

use lossmith_losses::{Context, Loss, LossError, Real, Shape, Source};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

/// Names that collide with each other, with substitutes and temporaries, and with the words of the language.
const NAMES: [&str; 18] = [
    "w", "w_2", "w_3", "t1", "t2", "pi", "exp", "not", "a `b`", "classes", "labels", "outputs", "inf", "nan",
    "predict", "domain", "f", "y",
];
/// The names from here on are no parameter's, and then no column's.
const NO_PARAMETER: usize = 10;
const NO_COLUMN: usize = 14;

#[derive(Clone, Copy, Debug)]
enum Step {
    Column(usize),
    Level(usize),
    Parameter(usize),
    Name(usize, usize),
    Learn(usize),
    Arithmetic(usize, usize, usize),
}

/// The sum of all values that the steps make. `named` gives those that have a name.
fn run<T: Real>(steps: &[Step], [f, y]: [T; 2], named: impl Fn(Step, T) -> T) -> T {
    let mut values = vec![f, y];
    for &step in steps {
        let earlier = |index: usize| values[index % values.len()];
        values.push(match step {
            Step::Arithmetic(0, a, b) => earlier(a).sin() * 1.234_567_890_123 - earlier(b),
            Step::Arithmetic(1, a, b) => earlier(a).less(f64::INFINITY).select(-earlier(b), f64::NAN),
            Step::Arithmetic(_, a, b) => earlier(a).less(earlier(b)).not() * earlier(b).cos(),
            Step::Name(_, value) => named(step, earlier(value)),
            _ => named(step, T::from(0.75)),
        });
    }
    values.into_iter().fold(T::zero(), |sum, value| sum + value)
}

fn record(steps: &[Step]) -> Result<Loss, LossError> {
    Loss::from_context(|c, f, y| {
        c.predict(f.exp());
        c.domain(y.greater(0.0));
        run(steps, [f, y], |step, value| match step {
            Step::Column(name) => c.column(NAMES[name]),
            Step::Level(name) => c.is_level(NAMES[name], "a \"level\""),
            Step::Parameter(name) => c.parameter(NAMES[name], -1.0),
            Step::Name(name, _) => c.name(NAMES[name], value),
            Step::Learn(name) => c.learn(NAMES[name], value),
            Step::Arithmetic(..) => value,
        })
    })
}

fn step() -> impl Strategy<Value = Step> {
    let name = |ordinary: usize| prop_oneof![12 => 0..ordinary, 1 => 0..NAMES.len()];
    prop_oneof![
        1 => name(NO_COLUMN).prop_map(Step::Column),
        1 => name(NO_COLUMN).prop_map(Step::Level),
        1 => name(NO_PARAMETER).prop_map(Step::Parameter),
        1 => (0..NAMES.len()).prop_map(Step::Learn),
        3 => (0..NAMES.len(), 0..64_usize).prop_map(|(name, value)| Step::Name(name, value)),
        3 => (0..3_usize, 0..64_usize, 0..64_usize).prop_map(|(op, a, b)| Step::Arithmetic(op, a, b)),
    ]
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 2000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn a_recorded_function_equals_the_function_on_numbers(steps in prop::collection::vec(step(), 1..20)) {
        let (mut columns, mut parameters) = (BTreeSet::new(), BTreeSet::new());
        for step in &steps {
            match *step {
                Step::Column(name) | Step::Level(name) => columns.insert(name),
                Step::Parameter(name) => parameters.insert(name),
                _ => false,
            };
        }
        let clashes = columns.iter().any(|&name| name >= NO_COLUMN || parameters.contains(&name))
            || parameters.iter().any(|&name| name >= NO_PARAMETER);
        let recorded = record(&steps);
        prop_assert_eq!(matches!(recorded, Err(LossError::Name { .. })), clashes, "{:?}", recorded);
        if clashes {
            return Ok(());
        }

        let overridden = |name: usize| 100.0 + name as f64;
        let column = |name: usize, is_level: bool| if is_level { (name % 2) as f64 } else { 10.5 + name as f64 };
        let expected = run(&steps, [0.3, 2.0], |step, value| match step {
            Step::Column(name) => column(name, false),
            Step::Level(name) => column(name, true),
            Step::Parameter(name) => overridden(name),
            _ => value,
        });
        let loss = parameters.iter().try_fold(recorded?, |loss, &name| loss.with_parameter(NAMES[name], overridden(name)))?;
        let program = loss.program(Shape::default())?;
        let input = |source: &Source| match *source {
            Source::Score(_) => 0.3,
            Source::Column(at) => {
                let name = NAMES.iter().position(|&name| name == program.data_column(at)).unwrap();
                column(name, program.level(at).is_some())
            }
            Source::Learned(at) => program.learned[at].start,
            _ => 2.0,
        };
        let inputs: Vec<f64> = program.sources.iter().map(input).collect();
        let found = program.graph.evaluate(&[program.value, program.predictions[0].node, program.domain.unwrap()], &inputs);
        prop_assert_eq!(found, [expected, 0.3_f64.exp(), 1.0], "{}", loss);
        prop_assert_eq!((program.outputs(), loss.columns().len()), (1, columns.len()));
    }
}

#[test]
fn a_definition_gives_way_to_a_column_and_a_parameter_is_asked_for_once() {
    let loss = Loss::from_context(|c, f, y| {
        let delta = || c.parameter("delta", 1.0);
        c.name("w", f - y) * c.column("w") * delta() + delta() * c.is_level("sex", "Female")
    });
    assert_eq!(loss.unwrap().formula(), "w_2 = f - y\ndelta = 1\nw_2*w*delta + delta*(sex == \"Female\")");
}

#[test]
fn names_that_cannot_be_kept_apart_are_refused() {
    let error =
        |function: fn(&Context) -> _| Loss::from_context(|c, f, _| f * function(c)).unwrap_err().to_string();
    assert!(error(|c| c.column("y")).ends_with("give the column another name"));
    assert!(error(|c| c.column("w") * c.parameter("w", 1.0)).contains("both a column and a parameter"));
    assert!(error(|c| c.parameter("k", 1.0) * c.parameter("k", 2.0)).ends_with("two defaults, 1 and 2"));
    assert!(error(|c| c.parameter("k", f64::NAN)).contains("not `nan`"));
}

#[test]
fn a_context_serves_its_own_function_only() {
    let outer = Loss::from_context(|c, f, y| {
        assert!(Loss::from_fn(|f, _| f * c.column("w")).unwrap_err().to_string().contains("another trace"));
        f * y
    });
    assert_eq!(outer.unwrap().formula(), "f*y");
}
