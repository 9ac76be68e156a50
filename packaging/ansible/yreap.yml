# Installs yreap, ends long-orphaned containers on request, and gathers each worker's report.
#
#   ansible-playbook -i INVENTORY yreap.yml [-e yreap_package=FILE] [-e yreap_cleanup=true]
#   yreap --from reports/*.json
- name: Look for orphaned YARN containers
  hosts: "{{ yreap_hosts | default('yarn_workers') }}"
  become: true
  gather_facts: false
  vars:
    report: "{{ yreap_reports | default(lookup('env', 'PWD') ~ '/reports') }}/{{ inventory_hostname }}.json"
    staged_package: "/var/cache/{{ yreap_package | basename }}"

  tasks:
    - name: Make the folder for the reports
      ansible.builtin.file: { path: "{{ report | dirname }}", state: directory }
      delegate_to: localhost
      become: false
      check_mode: false
      changed_when: false

    # First, so that a worker that cannot be reached does not show as it was last time.
    - name: Remove the last report
      ansible.builtin.file: { path: "{{ report }}", state: absent }
      delegate_to: localhost
      become: false
      changed_when: false

    - name: Install the package
      when: yreap_package is defined
      block:
        - name: Copy it
          ansible.builtin.copy: { src: "{{ yreap_package }}", dest: "{{ staged_package }}", mode: "0644" }
        - name: Install the .deb
          ansible.builtin.apt: { deb: "{{ staged_package }}" }
          when: yreap_package.endswith('.deb')
        - name: Install the .rpm
          ansible.builtin.package: { name: "{{ staged_package }}", disable_gpg_check: true }
          when: yreap_package.endswith('.rpm')

    - name: End the orphans
      when: yreap_cleanup | default(false) | bool
      ansible.builtin.command: >
        yreap kill --orphans --yes --json {{ yreap_limits | default('--min-age 10m --max 5') }}
        {{ '--dry-run' if ansible_check_mode else '' }}
      check_mode: false
      register: cleanup
      vars:
        outcome: "{{ cleanup.stdout | default('{}', true) | from_json }}"
      changed_when: outcome.changed | default(false) or (ansible_check_mode and outcome.containers | default([]) | length > 0)
      # A worker where it failed is the one whose report is most wanted, so the failure comes last.
      failed_when: false

    - name: Scan
      ansible.builtin.command: yreap --report
      check_mode: false
      register: scan
      changed_when: false

    - name: Save the report
      ansible.builtin.copy: { content: "{{ scan.stdout }}\n", dest: "{{ report }}", mode: "0644" }
      delegate_to: localhost
      become: false
      check_mode: false
      changed_when: false

    - name: Check the clean-up
      ansible.builtin.fail: { msg: "{{ cleanup.stdout }}{{ cleanup.stderr }}" }
      when: cleanup.rc | default(0) != 0
