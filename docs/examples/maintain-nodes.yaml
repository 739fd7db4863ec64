# Works through the inventory group "nodes", whose host names are those of the Nodes.
- name: Maintain each node while noderota holds it
  hosts: nodes
  gather_facts: false
  serial: 1
  any_errors_fatal: true # a failure leaves its node held, and starts no other
  tasks:
    - name: Wait until the node is drained and held
      delegate_to: localhost
      become: false
      ansible.builtin.command:
        argv: [noderota, hold, "{{ inventory_hostname }}", --id=ansible, "--reason={{ reason }}", --for=1h]

    - name: Do the work # put your own tasks here; they may reboot the host
      ansible.builtin.command: "{{ work }}"

    - name: Release the node, and wait until it is back in service
      delegate_to: localhost
      become: false
      ansible.builtin.command:
        argv: [noderota, release, "{{ inventory_hostname }}", --id=ansible, --timeout=30m]
