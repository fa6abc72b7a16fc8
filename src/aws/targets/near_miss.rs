//! Guessing what was meant by a target that matches nothing. A guess is only ever shown, and never used.

use std::collections::BTreeSet;
use std::time::Duration;

use tokio::time::timeout;

use super::{Selector, Tag, Target};
use crate::aws::{Aws, optional_calls};
use crate::base::os::quote_for_shell;
use crate::base::report::one_line;

/// The advice for ssh's `user@host`.
pub const USER_HINT: &str =
    "Session Manager chooses the user, so leave the user out, and use sudo to act as another";
/// The advice for two tags that are joined in some other way.
pub const TAGS_HINT: &str = "several tags are written tag:KEY=VALUE,tag:KEY=VALUE";

/// How long an error may be held up for the sake of a guess.
const GUESS_TIME: Duration = Duration::from_secs(2);
/// A name may have one slip for each of this many characters.
const CHARACTERS_PER_SLIP: usize = 5;

impl Aws {
    /// What the user may have meant by a target that matches nothing, in the words of a hint.
    pub async fn near_miss(&self, target: &Target) -> Option<String> {
        match &target.selector {
            Selector::Name(name) if name.contains('@') => Some(USER_HINT.into()),
            Selector::Name(name) if name.contains('=') => {
                Some(format!("if that is a tag, write {}", quote_for_shell(&format!("tag:{name}"))))
            }
            Selector::Name(name) if name.contains(':') => Some(format!(
                "if that is an id that AWS takes, write {}",
                quote_for_shell(&format!("id:{name}"))
            )),
            Selector::Name(name) => {
                let names = timeout(GUESS_TIME, optional_calls(self.node_names())).await.ok()??;
                Some(format!("did you mean {}?", one_line(&quote_for_shell(nearest(name, &names)?))))
            }
            Selector::Tags(tags) if tags.iter().any(looks_like_two) => Some(TAGS_HINT.into()),
            _ => None,
        }
    }

    async fn node_names(&self) -> Option<BTreeSet<String>> {
        let nodes = self.list_nodes(None).await.ok()?;
        let ids = nodes.iter().filter_map(|node| node.instance_id());
        Some(self.instance_names(ids).await.ok()?.into_values().collect())
    }
}

fn looks_like_two(tag: &Tag) -> bool {
    tag.value.split_once(',').is_some_and(|(_, rest)| rest.contains('='))
}

/// The one name that `written` is a slip away from. Names that differ in a number are other nodes, and not slips.
fn nearest<'a>(written: &str, names: &'a BTreeSet<String>) -> Option<&'a str> {
    let digits = |text: &str| String::from_iter(text.matches(char::is_numeric));
    let most_slips = written.chars().count().div_ceil(CHARACTERS_PER_SLIP);
    let mut near = Vec::new();
    for name in names {
        let slips = strsim::damerau_levenshtein(&written.to_lowercase(), &name.to_lowercase());
        let keeps_most = 2 * slips < name.chars().count();
        if slips <= most_slips && keeps_most && name != written && digits(name) == digits(written) {
            near.push((slips, name));
        }
    }
    near.sort();
    match near[..] {
        [(first, _), (second, _), ..] if first == second => None,
        [(_, name), ..] => Some(name),
        [] => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_slip_from_one_name_is_guessed_at() {
        let names = ["bastion", "db", "web-1", "api-a", "api-b", "prod-db"].map(String::from).into();
        for (written, expected) in [
            ("bastoin", Some("bastion")),
            ("Bastion", Some("bastion")),
            ("prod_db", Some("prod-db")),
            ("wbe-1", Some("web-1")),
            ("web-2", None),
            ("api-c", None),
            ("dx", None),
            ("test-db", None),
        ] {
            assert_eq!(nearest(written, &names), expected, "{written}");
        }
    }
}
