//! More resources at once than their provider has connections.

use stepwright_testkit::servers::PostgresServer;

use crate::folder::Folder;

const DATABASES: &str = r#"
variable "max_connections" { default = null }
provider "postgresql" {
  sslmode         = "disable"
  max_connections = var.max_connections
}
resource "postgresql_role" "owner" { name = "owner" }
resource "postgresql_database" "shop" {
  count = 64
  name  = "shop${count.index}"
  owner = postgresql_role.owner.name
}
"#;

#[test]
#[ignore = "needs the peers: run scripts/test-peers"]
fn databases_are_made_and_removed_whatever_the_size_of_the_pool() {
    let postgres = PostgresServer::start();
    let mut folder = Folder::new(&[("main.tf", DATABASES)]).with_providers();
    folder.environment.extend(postgres.environment().into_iter().map(|(name, value)| (name.into(), value.into())));
    let count = || postgres.sql("SELECT count(*) FROM pg_database WHERE datname ~ '^shop'");
    // The deadline turns a hang into a failure.
    for pool in ["", "--var max_connections=3"] {
        folder.ours(&format!("up --yes --deadline 3m {pool}")).ok();
        assert_eq!(count(), "64");
        folder.ours(&format!("preview --refresh --detailed-exitcode --deadline 3m {pool}")).ok();
        folder.ours(&format!("destroy --yes --deadline 3m {pool}")).ok();
        assert_eq!(count(), "0");
    }
}
