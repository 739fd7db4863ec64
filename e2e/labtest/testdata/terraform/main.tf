# terraform_data simulates a cloud's node group. The test adds the nodes once it sees the group created.

variable "generation" {
  type = string
}

variable "noderota" {
  type = string
}

variable "kubeconfig" {
  type = string
}

variable "timeout" {
  type    = string
  default = "5m"
}

resource "terraform_data" "group" {
  input            = var.generation
  triggers_replace = var.generation

  lifecycle {
    create_before_destroy = true
  }
}

module "drain" {
  source = "./module"

  pool_labels = { pool = "workers" }
  group_label = "group"
  group       = terraform_data.group.output
  min_nodes   = 3
  timeout     = var.timeout
  noderota    = var.noderota
  kubeconfig  = var.kubeconfig
}
