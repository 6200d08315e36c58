//! Splits a formula into tokens.

use super::error::{FormulaError, Span};

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Token {
    Number(f64),
    Name {
        name: String,
        quoted: bool,
    },
    /// Text in quotation marks.
    Level(String),
    /// An operator, a bracket or a separator, in its usual spelling.
    Symbol(&'static str),
    Newline,
    End,
}

/// Each spelling and the symbol that it stands for, longer ones first.
#[rustfmt::skip]
const SYMBOLS: [(&str, &str); 26] = [
    ("**", "^"), ("<=", "<="), (">=", ">="), ("==", "=="), ("!=", "!="), ("&&", "and"), ("||", "or"),
    ("+", "+"), ("-", "-"), ("−", "-"), ("*", "*"), ("/", "/"), ("^", "^"), ("<", "<"), (">", ">"), ("=", "="),
    ("&", "and"), ("|", "or"), ("(", "("), (")", ")"), ("[", "["), ("]", "]"), (",", ","), (";", ";"),
    (":", ":"), ("%", "%"),
];

pub(super) const KEYWORDS: [&str; 3] = ["and", "or", "not"];

pub(super) fn starts_name(c: char) -> bool {
    c.is_alphabetic() || c == '_'
}

pub(super) fn continues_name(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

/// The tokens of `text`, the last of which is [`Token::End`]. Newlines inside brackets are left out.
pub(super) fn tokens(text: &str) -> Result<Vec<(Token, Span)>, FormulaError> {
    let (mut tokens, mut at, mut depth) = (Vec::new(), 0, 0_usize);
    while let Some(first) = text[at..].chars().next() {
        let rest = &text[at..];
        if first == '#' {
            at += rest.find('\n').unwrap_or(rest.len());
        } else if first == '\u{feff}' || first.is_whitespace() && (first != '\n' || depth > 0) {
            at += first.len_utf8();
        } else {
            let (token, length) = token(first, rest)
                .map_err(|message| FormulaError::new(text, &(at..at + first.len_utf8()), message))?;
            match token {
                Token::Symbol("(" | "[") => depth += 1,
                Token::Symbol(")" | "]") => depth = depth.saturating_sub(1),
                _ => {}
            }
            tokens.push((token, at..at + length));
            at += length;
        }
    }
    let end = tokens.iter().rfind(|(token, _)| *token != Token::Newline).map_or(0, |(_, span)| span.end);
    tokens.push((Token::End, end..end));
    Ok(tokens)
}

/// The token at the start of `text`, and its length.
fn token(first: char, text: &str) -> Result<(Token, usize), String> {
    if first == '\n' {
        Ok((Token::Newline, 1))
    } else if first == '`' {
        let (name, length) = enclosed(first, text).ok_or("this backtick is never closed")?;
        Ok((Token::Name { name, quoted: true }, length))
    } else if first == '"' || first == '\'' {
        let (level, length) = enclosed(first, text).ok_or("this quotation mark is never closed")?;
        Ok((Token::Level(level), length))
    } else if starts_name(first) {
        let name = &text[..text.find(|c| !continues_name(c)).unwrap_or(text.len())];
        let keyword = KEYWORDS.into_iter().find(|&keyword| keyword == name).map(Token::Symbol);
        Ok((keyword.unwrap_or_else(|| Token::Name { name: name.into(), quoted: false }), name.len()))
    } else if text.strip_prefix('.').unwrap_or(text).starts_with(|c: char| c.is_ascii_digit()) {
        number(text)
    } else if let Some((spelling, symbol)) = SYMBOLS.iter().find(|(spelling, _)| text.starts_with(spelling)) {
        Ok((Token::Symbol(symbol), spelling.len()))
    } else {
        let hint = match first {
            '.' => "; functions take no prefix such as `np.`, and a name with a dot goes in backticks",
            '?' => "; write where(condition, a, b)",
            '!' | '~' => "; write `not`",
            _ => "",
        };
        Err(format!("unexpected character `{}`{hint}", first.escape_debug()))
    }
}

/// What stands between two marks, within which the mark is doubled, and the length with the marks.
fn enclosed(mark: char, text: &str) -> Option<(String, usize)> {
    let mut end = 0;
    while text[end..].starts_with(mark) {
        end += text[end + 1..].find(mark)? + 2;
    }
    Some((text[1..end - 1].replace(&format!("{mark}{mark}"), &text[..1]), end))
}

fn number(text: &str) -> Result<(Token, usize), String> {
    let digits = |from: usize| {
        from + text[from..].bytes().take_while(|&byte| byte.is_ascii_digit() || b"._".contains(&byte)).count()
    };
    let mut end = digits(0);
    if let Some(exponent) = text[end..].strip_prefix(['e', 'E']) {
        let unsigned = exponent.strip_prefix(['+', '-']).unwrap_or(exponent);
        if unsigned.starts_with(|c: char| c.is_ascii_digit()) {
            end = digits(text.len() - unsigned.len());
        }
    }
    let value = text[..end].replace('_', "").parse().map_err(|_| "this is not a number")?;
    Ok((Token::Number(value), end))
}
