//! How many resources are worked on at once.

use stepwright_testkit::servers::PostgresServer;

use crate::folder::Folder;

/// No command ends until `together` have started, and each then lingers so that any more would overlap with it.
const COMMANDS: &str = r#"
variable "together" {}
resource "terraform_data" "work" {
  count = 20
  provisioner "local-exec" {
    command = <<-END
      echo start >> log
      until [ $(grep -c start log) -ge ${var.together} ]; do sleep 0.05; done
      sleep 0.5
      echo end >> log
    END
  }
}
"#;

#[test]
fn a_configuration_runs_ten_at_once_as_in_opentofu_unless_told_otherwise() {
    for (option, expected) in [("", 10), ("--parallel 20", 20)] {
        let folder = Folder::new(&[("main.tf", COMMANDS)]);
        folder.ours(&format!("up --yes --deadline 2m --var together={expected} {option}")).ok();
        let (mut running, mut most) = (0, 0);
        for line in folder.read("log").lines() {
            running += if line == "start" { 1 } else { -1 };
            most = most.max(running);
        }
        assert_eq!(most, expected);
    }
}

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
fn more_databases_at_once_than_the_pool_has_connections_are_made_and_removed() {
    let postgres = PostgresServer::start();
    let mut folder = Folder::new(&[("main.tf", DATABASES)]).with_providers();
    folder.environment.extend(postgres.environment().into_iter().map(|(name, value)| (name.into(), value.into())));
    let count = || postgres.sql("SELECT count(*) FROM pg_database WHERE datname ~ '^shop'");
    // The deadline turns a hang into a failure.
    for pool in ["", "--var max_connections=3"] {
        let options = format!("--parallel 64 --deadline 3m {pool}");
        folder.ours(&format!("up --yes {options}")).ok();
        assert_eq!(count(), "64");
        folder.ours(&format!("preview --refresh --detailed-exitcode {options}")).ok();
        folder.ours(&format!("destroy --yes {options}")).ok();
        assert_eq!(count(), "0");
    }
}
