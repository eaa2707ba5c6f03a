# One tenant's share of a platform. It uses only `terraform_data`, so there is nothing to install.

variable "name" {
  type = string

  validation {
    condition     = can(regex("^[a-z][a-z0-9]*$", var.name))
    error_message = "A name has only small letters and digits."
  }
}

variable "zones" {
  type    = set(string)
  default = ["a", "b"]
}

resource "terraform_data" "database" {
  input = "${var.name}.example.com"
}

resource "terraform_data" "replica" {
  for_each = var.zones
  input    = { host = "${var.name}-${each.key}.example.com", follows = terraform_data.database.output }
}

output "hosts" {
  value = [for replica in terraform_data.replica : replica.output.host]
}
