//! Reading the TOML file, and reporting its mistakes without showing its secrets.

use tempfile::NamedTempFile;

use crate::support::*;

const TOKEN: &str = "hush-0123456789-hush";

const FILE: &str = r#"# Who may call.
[[tokens]]
name = "shop"
token = "hush-0123456789-hush"
role = "write"
prefixes = ["shop:"]

[[webhooks]]
name = "billing"
url = "http://127.0.0.1/hush"
secret = "whsec_aHVzaGh1c2hodXNoaHVzaGh1c2hodXNo"
"#;

/// The error for a file that holds `text`. The service would use a Redis that the test owns.
async fn refusal(text: &str) -> String {
    let redis = RedisServer::plain();
    let file = NamedTempFile::new().unwrap();
    std::fs::write(&file, text).unwrap();
    let mut command = curfew(&["--redis-url", &redis.url(), "--config"]);
    let error = Process::refusal(command.arg(file.path())).await;
    assert!(error.contains(file.path().to_str().unwrap()), "{error}");
    assert!(!error.contains("hush") && !error.contains("aHVzaG"), "{error}");
    error
}

#[tokio::test]
async fn mistake_is_reported_with_its_line_and_without_secrets() {
    for (right, wrong, line) in [
        ("[[tokens]]", "[[token]]", 2),
        ("[[tokens]]", "[tokens]", 2),
        ("role = \"write\"\n", "", 2),
        ("\"hush-0123456789-hush\"", "hush-0123456789-hush", 4),
        ("\"hush-0123456789-hush\"", "\"hush-0123456789-hush", 4),
        ("\"hush-0123456789-hush\"", "\"\"", 4),
        ("\"hush-0123456789-hush\"", "\"hush with spaces\"", 4),
        ("\"write\"", "\"writer\"", 5),
        ("prefixes", "prefix", 6),
        ("[\"shop:\"]", "\"shop:\"", 6),
        ("[\"shop:\"]", "[]", 6),
        ("[\"shop:\"]", "[\"\"]", 6),
        ("\"write\"", "\"admin\"", 6),
        ("http://", "ftp://", 10),
        ("whsec_aHVzaG", "whsec_!aHVzaG", 11),
        ("secret =", "secrets =", 11),
    ] {
        let error = refusal(&FILE.replace(right, wrong)).await;
        assert!(error.contains(&format!("line {line}")), "{wrong}: {error}");
    }
}

#[tokio::test]
async fn pasted_character_that_only_looks_right_is_named() {
    for (right, pasted) in [("role =", "role\u{a0}="), ("\"write\"", "“write”")] {
        let error = refusal(&FILE.replace(right, pasted)).await;
        assert!(error.contains("line 5") && error.contains("curly quote or a no-break space"), "{error}");
    }
}

#[tokio::test]
async fn token_or_webhook_given_twice_is_refused() {
    let (tokens, webhooks) = FILE.split_once("\n\n").unwrap();
    for repeated in [tokens.replace("\"shop\"", "\"other\""), webhooks.to_owned()] {
        let error = refusal(&format!("{FILE}{repeated}")).await;
        assert!(error.contains("line 1"), "{error}");
    }
}

#[tokio::test]
async fn empty_file_does_not_open_the_service_to_all() {
    assert!(refusal("").await.contains("[[tokens]]"));
}

#[tokio::test]
async fn missing_file_is_named() {
    let redis = RedisServer::plain();
    let flags = ["--redis-url", &redis.url(), "--config", "absent.toml"];
    assert!(Process::refusal(&mut curfew(&flags)).await.contains("absent.toml"));
}

#[tokio::test]
async fn file_saved_on_windows_is_read() {
    let (tokens, _) = FILE.split_once("\n\n").unwrap();
    let saved = format!("\u{feff}{}", tokens.replace('\n', "\r\n"));
    let app = TestApp::builder().config(&saved).start().await;
    app.with_token(TOKEN).put("/v1/cache/shop:k", "v").await.assert_ok();
    app.with_token(TOKEN).put("/v1/cache/k", "v").await.assert_status(403);
}
