//! Takes tokens, keys and passwords out of lines. A CI service hides only the secrets that it holds.

use std::borrow::Cow;
use std::sync::LazyLock;

use memchr::memmem::Finder;
use regex::{Captures, Regex};

const GONE: &str = "[redacted]";

/// In each, the one group that matched is the secret.
const SECRETS: [&str; 8] = [
    // Tokens that say what they are.
    r"\b((?:gh[pousr]_|github_pat_|gl(?:pat|ptt|rt|dt|cbt)-|xox[abeprs]-|xapp-|npm_|pypi-Ag|hf_|dckr_pat_|figd_|shpat_|hvs\.|ya29\.|SG\.|AIza|whsec_|[sr]k_(?:live|test)_|sk-(?:ant|proj)-)[\w.-]*[A-Z0-9][\w.-]{9,}|sk-[A-Za-z0-9]{32,}|(?:AKIA|ASIA)[A-Z0-9]{16})",
    r"\b(eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*)",
    r"hooks\.slack\.com/services/([\w/]+)",
    r#"://[^\s/:@"']*:([^\s/"']+)@"#,
    r#"(?i:authorization)["']?\s*[:=]\s*["']?(?:(?i:bearer|basic|token)\s+)?([\w.~+/=-]{8,})"#,
    r"\bBearer\s+([\w.~+/=-]{16,})",
    // Assignments, in a shell, a URL, JSON or YAML, and flags.
    r#"(?i:password|passwd|secret|token|(?:api|access|private|secret|account|signing|encryption)[_-]?key|credentials?|_auth|_pass|_pwd|[?&]sig|signature)(?:=["']?([^\s"'&;,=*$(][^\s"'&]{3,})|["']\s*[:=]\s*["']([^"'*]{4,})|\s*[:=]\s+["']?([^\s"'(<]*(?:[0-9][^\s"'(<]{5}|[^\s"'(<]{5}[0-9])[^\s"'(<]*))"#,
    r#"(?:--(?:password|token|api-key|secret)\s+|\s(?:-u|--user)\s+["']?[^\s:]+:|login\s.*\s-p\s+)["']?([^\s"'*$-][^\s"']{5,})"#,
];

static KEY_WORDS: LazyLock<Finder> = LazyLock::new(|| Finder::new("PRIVATE KEY"));

static SECRET: LazyLock<Regex> = LazyLock::new(|| {
    // Unicode's word boundaries would keep the fast engine from running. `\w` is always in a class.
    let ascii = SECRETS
        .join("|")
        .replace(r"\b", r"(?-u:\b)")
        .replace(r"\w", "0-9A-Za-z_")
        .replace("(?i:", "(?i-u:");
    Regex::new(&ascii).unwrap()
});

#[derive(Default)]
pub(crate) struct Redactor {
    is_in_key: bool,
}

impl Redactor {
    /// Lines must come in order, since a private key spans several.
    pub(crate) fn line<'a>(&mut self, line: &'a str) -> Cow<'a, str> {
        if let Some(at) = KEY_WORDS
            .find(line.as_bytes())
            .filter(|_| line.contains("-----BEGIN"))
        {
            self.is_in_key = !line[at..].contains("-----END");
            return format!("{}PRIVATE KEY----- {GONE}", without_secrets(&line[..at])).into();
        }
        if self.is_in_key {
            // A key whose end is missing must not swallow the rest of the log.
            let last_word = line
                .split_whitespace()
                .last()
                .unwrap_or("")
                .trim_end_matches(['"', '\'', ',', '\\']);
            let is_base64 = last_word
                .bytes()
                .all(|it| it.is_ascii_alphanumeric() || b"+/=".contains(&it));
            let is_header = ["Proc-Type:", "DEK-Info:", "Version:", "Comment:"]
                .iter()
                .any(|it| line.contains(it));
            self.is_in_key = is_header
                || (is_base64
                    && (last_word.len() >= 40
                        || last_word.ends_with('=')
                        || last_word.len() == line.trim().len()));
            if self.is_in_key {
                return GONE.into();
            }
        }
        without_secrets(line)
    }
}

fn without_secrets(line: &str) -> Cow<'_, str> {
    if !SECRET.is_match(line) {
        return line.into();
    }
    SECRET.replace_all(line, |found: &Captures| {
        let whole = found.get_match();
        let secret = found.iter().skip(1).flatten().next().unwrap_or(whole);
        format!(
            "{}{GONE}{}",
            &line[whole.start()..secret.start()],
            &line[secret.end()..whole.end()]
        )
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_go_and_their_context_stays() {
        let body = "A1b2".repeat(9);
        for template in [
            "using ghp_@ now",
            "key sk-@",
            "AWS_SECRET_ACCESS_KEY=@",
            "export DB_PASSWORD='@'",
            r#"{"api_key": "@"}"#,
            "  token: @",
            "postgres://app:@@db/shop",
            "Authorization: Basic @",
            "GET /a?sig=@&b=1",
            "curl -u ann:@ x",
            "docker login -u ann -p @",
            "eyJ@.@.@",
        ] {
            let line =
                template.replacen('@', &body, if template.starts_with("eyJ") { 3 } else { 1 });
            let redacted = Redactor::default().line(&line).into_owned();
            assert!(
                !redacted.contains("A1b2") && redacted.contains(GONE),
                "{redacted}"
            );
            assert!(
                template.starts_with("eyJ") || redacted.starts_with(&template[..4]),
                "{redacted}"
            );
        }
    }

    #[test]
    fn diagnostics_are_left_alone() {
        for line in [
            "SyntaxError: Unexpected token: punc (})",
            "error: invalid token: expected `;`",
            "GITHUB_TOKEN=***",
            "src/token.rs:12:5: password: String,",
            "npm_config_cache=/tmp",
            "https://example.com:8080/a@b",
            "HEAD is now at 9fceb02d0ae598e95dc970b74767f19372d61af8",
            "assert token == 'a'",
        ] {
            assert_eq!(Redactor::default().line(line), line);
        }
    }

    #[test]
    fn a_private_key_goes_line_by_line_and_no_further() {
        let (mut redactor, body) = (Redactor::default(), "Ab1+".repeat(16));
        let lines = [
            concat!("-----BEGIN RSA PRIVATE", " KEY-----"),
            &body,
            "Ab1=",
            "error: it failed",
        ];
        let redacted = lines.map(|line| redactor.line(line).into_owned());
        assert_eq!(redacted[1..], [GONE, GONE, "error: it failed"]);
    }
}
