//! Users' text within a command that a message suggests.

/// `text` as one word of a shell's command line, in which nothing is expanded.
pub fn shell_word(text: &str) -> String {
    if !text.is_empty() && text.chars().all(|c| c.is_alphanumeric() || "_-./=,+".contains(c)) {
        return text.into();
    }
    // Control characters are shown as escapes, not sent to the terminal.
    let show = |c: char| match c {
        '\'' => r"'\''".into(),
        _ if c.is_control() => c.escape_default().to_string(),
        _ => c.into(),
    };
    format!("'{}'", text.chars().map(show).collect::<String>())
}

#[cfg(test)]
mod tests {
    use super::shell_word;

    #[test]
    fn only_plain_words_go_without_quotes() {
        assert_eq!(shell_word("runs/größe=text"), "runs/größe=text");
        assert_eq!(shell_word("$(date) it's"), r"'$(date) it'\''s'");
        assert_eq!(shell_word(""), "''");
    }
}
