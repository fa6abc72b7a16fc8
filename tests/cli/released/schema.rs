//! The Terraform provider's schema.

use std::process::Stdio;

use harness::Rig;
use harness::provider::client::Client;
use harness::provider::wire::Block;

use super::frozen;

/// A line for each attribute and nested block, as the fixture has them.
fn describe(path: &str, block: &Block) -> Vec<String> {
    let attributes = block.attributes.iter().map(|it| {
        let traits = [
            (it.required, " required"),
            (it.optional, " optional"),
            (it.computed, " computed"),
            (it.sensitive, " sensitive"),
        ];
        let traits: String = traits.iter().filter(|(has, _)| *has).map(|(_, name)| *name).collect();
        format!("{path}.{} {}{traits}", it.name, it.r#type)
    });
    let blocks = block.blocks.iter().flat_map(|it| {
        let path = format!("{path}.{}", it.name);
        let line = format!(
            "{path} block nesting={} min_items={} max_items={}",
            it.nesting, it.min_items, it.max_items
        );
        [line].into_iter().chain(describe(&path, &it.block))
    });
    attributes.chain(blocks).collect()
}

#[test]
fn each_attribute_is_as_it_was_and_no_new_one_is_required() {
    let rig = Rig::start();
    let schema = Client::start(&rig, Stdio::piped()).schema();
    let mut now = describe("provider", &schema.provider.block);
    now.extend(schema.ephemeral_resources.iter().flat_map(|(name, it)| describe(name, &it.block)));

    let released = frozen("terraform-schema.txt");
    for line in released.lines() {
        assert!(now.iter().any(|it| it == line), "`{line}` is not in:\n{}", now.join("\n"));
    }
    for added in now.iter().filter(|line| !released.lines().any(|it| it == *line)) {
        let block = added.split(' ').next().unwrap().rsplit_once('.').unwrap().0;
        let is_in_old_block = released.lines().any(|line| line.starts_with(&format!("{block}.")));
        let is_required =
            added.contains(" required") || (added.contains(" block ") && !added.contains("min_items=0"));
        assert!(!(is_in_old_block && is_required), "released configurations lack `{added}`");
    }
}
