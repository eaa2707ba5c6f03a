//! Folders of Terraform files, through the console.

mod folders;
mod mistakes;
mod support;
