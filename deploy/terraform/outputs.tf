output "selector" {
  description = "Selects the nodes that are drained; for noderota plan and noderota drain --cancel."
  value       = local.old_nodes
}

output "id" {
  description = "Changes with each finished drain. Depend on it to run something afterwards."
  value       = terraform_data.confirm.id
}
