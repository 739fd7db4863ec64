# Installs the agents and the graceful-drain webhook from this repository's chart.

terraform {
  required_providers {
    helm = {
      source  = "hashicorp/helm"
      version = "~> 3.0"
    }
  }
}

variable "kube_context" {
  type = string
}

variable "image_repository" {
  description = "Where you have pushed noderota's image."
  type        = string
}

provider "helm" {
  kubernetes = {
    config_path    = "~/.kube/config"
    config_context = var.kube_context
  }
}

resource "helm_release" "noderota" {
  name      = "noderota"
  namespace = "kube-system"
  chart     = "${path.module}/../../../../charts/noderota"
  wait      = true

  values = [
    file("${path.module}/values.yaml"),
    yamlencode({ image = { repository = var.image_repository } }),
  ]
}
