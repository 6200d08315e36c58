//! Corruptions of a formula's text: one operator, constant, function, name or branch at a time.

#[rustfmt::skip]
const SWAPS: &[(&str, &[&str])] = &[
    ("+", &["-", "*"]), ("-", &["+"]), ("*", &["/", "+"]), ("/", &["*"]), ("^", &["*"]),
    ("<", &[">", "<="]), ("<=", &[">", "=="]), (">", &["<", ">="]), (">=", &["<", ">"]),
    ("==", &["!=", ">="]), ("!=", &["==", "<"]), ("and", &["or"]), ("or", &["and"]),
];

/// What a function is mistaken for. Nothing at all leaves the brackets.
#[rustfmt::skip]
const FUNCTIONS: &[(&str, &[&str])] = &[
    ("exp", &["expm1", "softplus"]), ("expm1", &["exp"]), ("log", &["log1p", "log2"]), ("log1p", &["log"]),
    ("sqrt", &[""]), ("abs", &["", "relu"]), ("sign", &["tanh", "abs"]), ("sigmoid", &["normal_cdf", "exp"]),
    ("tanh", &["atan"]), ("cosh", &["sinh"]), ("sin", &["cos"]), ("cos", &["sin"]), ("min", &["max"]),
    ("max", &["min"]), ("clip", &["max", "min"]), ("digamma", &["log"]), ("trigamma", &["digamma"]),
    ("normal_cdf", &["sigmoid"]), ("normal_pdf", &["normal_cdf"]), ("i0e", &["i0"]), ("i1e", &["i0e"]),
    ("sum", &["mean"]), ("mean", &["sum"]), ("other", &[""]), ("total", &["max"]),
];

/// Every formula that differs from this one by one slip. Some are not valid, and some are the same function.
pub fn mutants(formula: &str) -> Vec<String> {
    let tokens = tokens(formula);
    let mut found = Vec::new();
    for (at, &token) in tokens.iter().enumerate() {
        let next = tokens[at + 1..].iter().find(|it| !it.trim().is_empty()).copied().unwrap_or("");
        let with = |new: &str| [&tokens[..at].concat(), new, &tokens[at + 1..].concat()].concat();
        let listed = |table: &[(&str, &[&str])]| -> Vec<String> {
            table.iter().filter(|it| it.0 == token).flat_map(|it| it.1).map(|new| with(new)).collect()
        };
        found.extend(listed(SWAPS));
        if let Ok(number) = token.parse::<f64>() {
            found.extend([number + 1.0, number - 1.0, number * 1.001].map(|it| with(&format!("({it})"))));
        } else if token == "where" {
            let (before, inside) = (tokens[..=at + 1].concat(), &tokens[at + 2..]);
            let (condition, branches) = inside.split_at(end_of_argument(inside));
            let conditions = ["0".into(), "1".into(), format!("not ({})", condition.concat())];
            found.extend(conditions.map(|condition| format!("{before}{condition}{}", branches.concat())));
        } else if next == "(" {
            found.extend(listed(FUNCTIONS));
        } else if token.starts_with(char::is_alphabetic)
            && !["=", "["].contains(&next)
            && listed(SWAPS).is_empty()
        {
            found.extend(["1".into(), format!("({token}^2)"), format!("abs({token})")].map(|new| with(&new)));
        }
    }
    found.retain(|mutant| mutant != formula);
    found
}

/// Words, numbers, operators and single other characters.
fn tokens(mut text: &str) -> Vec<&str> {
    let mut tokens = Vec::new();
    while !text.is_empty() {
        let word = text.find(|c: char| !c.is_alphanumeric() && !"_.".contains(c)).unwrap_or(text.len());
        let is_pair = ["<=", ">=", "==", "!="].iter().any(|pair| text.starts_with(pair));
        let (token, rest) = text.split_at(word.max(1 + usize::from(is_pair)));
        tokens.push(token);
        text = rest;
    }
    tokens
}

fn end_of_argument(tokens: &[&str]) -> usize {
    let mut depth = 0;
    let is_end = |&token: &&str| {
        depth += i32::from(["(", "["].contains(&token)) - i32::from([")", "]"].contains(&token));
        depth == 0 && token == ","
    };
    tokens.iter().position(is_end).unwrap()
}
