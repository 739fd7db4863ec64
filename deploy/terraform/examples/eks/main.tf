# An EKS managed node group that is replaced, not updated in place, whenever its machines change.

terraform {
  required_providers {
    aws = {
      source  = "hashicorp/aws"
      version = ">= 5.0"
    }
  }
}

variable "cluster_name" {
  type = string
}

variable "node_role_arn" {
  type = string
}

variable "subnet_ids" {
  type = list(string)
}

variable "kubernetes_version" {
  type = string
}

variable "release_version" {
  description = "Version of the machine image."
  type        = string
}

variable "kube_context" {
  description = "The kubeconfig context of this cluster."
  type        = string
}

locals {
  size = 3

  # A new name forces a new group. EKS would otherwise apply a new version with its own drain.
  generation = substr(sha1(jsonencode([var.kubernetes_version, var.release_version])), 0, 6)
}

resource "aws_eks_node_group" "workers" {
  cluster_name           = var.cluster_name
  node_group_name_prefix = "workers-${local.generation}-"
  node_role_arn          = var.node_role_arn
  subnet_ids             = var.subnet_ids
  version                = var.kubernetes_version
  release_version        = var.release_version
  labels                 = { pool = "workers" }

  scaling_config {
    min_size     = local.size
    desired_size = local.size
    max_size     = local.size
  }

  lifecycle {
    create_before_destroy = true
  }
}

module "drain_old_workers" {
  source = "../.."

  pool_labels = { pool = "workers" }
  group_label = "eks.amazonaws.com/nodegroup"
  group       = aws_eks_node_group.workers.node_group_name
  min_nodes   = local.size
  context     = var.kube_context
  quorum      = ["deployment/kube-system/coredns"]
}
