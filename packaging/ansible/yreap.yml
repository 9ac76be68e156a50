# Gathers each worker's report and history. On request, it installs yreap, starts its watcher and ends old orphans.
#
#   ansible-playbook -i INVENTORY yreap.yml [-e yreap_package=FILE] [-e yreap_watch=true] [-e yreap_cleanup=true]
#   yreap --from reports/*.json
- name: Look for orphaned YARN containers
  hosts: "{{ yreap_hosts | default('yarn_workers') }}"
  become: true
  gather_facts: false
  vars:
    report: "{{ yreap_reports | default(lookup('env', 'PWD') ~ '/reports') }}/{{ inventory_hostname }}.json"
    history: "{{ yreap_history | default(lookup('env', 'PWD') ~ '/history') }}/{{ inventory_hostname }}.json"
    staged_package: "/var/cache/{{ yreap_package | basename }}"

  tasks:
    - name: Make the folders for the reports and the history
      ansible.builtin.file: { path: "{{ item | dirname }}", state: directory }
      loop: ["{{ report }}", "{{ history }}"]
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
          register: deb
        - name: Install the .rpm
          ansible.builtin.package: { name: "{{ staged_package }}", disable_gpg_check: true }
          when: yreap_package.endswith('.rpm')
          register: rpm

    # A watcher that is restarted keeps what it had recorded.
    - name: Start the watcher
      when: yreap_watch | default(false) | bool
      vars:
        is_new: "{{ deb.changed | default(false) or rpm.changed | default(false) }}"
      ansible.builtin.systemd:
        name: yreap-watch.service
        enabled: true
        daemon_reload: true
        state: "{{ 'restarted' if is_new | bool else 'started' }}"
      register: watcher
      # The report is still wanted, so the failure comes last.
      ignore_errors: true

    - name: End the orphans
      when: yreap_cleanup | default(false) | bool
      ansible.builtin.command: >
        yreap kill --orphans --yes --json {{ yreap_limits | default('--min-age 10m --max-unconfirmed 5') }}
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

    - name: Read the history
      ansible.builtin.command: yreap history --json --since {{ yreap_history_since | default('30d') }}
      check_mode: false
      register: past
      changed_when: false
      ignore_errors: true

    # An earlier copy stays otherwise: unlike a report, it is still true.
    - name: Save the history
      when: past is succeeded
      ansible.builtin.copy: { content: "{{ past.stdout }}\n", dest: "{{ history }}", mode: "0644" }
      delegate_to: localhost
      become: false
      check_mode: false
      changed_when: false

    - name: Name the workers that gave no report
      run_once: true
      vars:
        silent: "{{ ansible_play_hosts_all | difference(ansible_play_hosts) | sort }}"
      when: silent | length > 0
      ansible.builtin.debug: { msg: "No report from: {{ silent | join(', ') }}" }

    - name: Check the watcher
      ansible.builtin.fail: { msg: "{{ watcher.msg }}" }
      when: watcher is failed and not ansible_check_mode

    - name: Check the clean-up
      ansible.builtin.fail: { msg: "{{ cleanup.stdout }}{{ cleanup.stderr }}" }
      when: cleanup.rc | default(0) != 0
